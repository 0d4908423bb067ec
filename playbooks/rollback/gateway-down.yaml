# The bridge keeps each alert, and goes on forwarding it, until the gateway acknowledges it.
- name: Alerts that arrive while the gateway is down reach it later, in order
  lab: alerts
  tasks:
    - service: {name: gateway, state: killed}
    - name: Let two forwarding attempts reach the proxy, so that they are recorded
      fault: {link: bridge->gateway, do: drop_request, times: 2}
    - import_tasks: ../tasks/rollback/send.yaml
    - import_tasks: ../tasks/rollback/send.yaml
      vars: {alerts: ["{{ resolved }}", "{{ firing | combine({'fingerprint': 'b2'}) }}"]}
    - name: The bridge accepts alerts, and says that it is behind
      http: {service: bridge, path: /status, bearer: "{{ secrets.alert_token }}"}
      retries: 200
      expect:
        json: {caught_up: false}
        that: [intake.status == 200, response.json.trouble != none, 'exchanges("bridge->gateway") | length > 1']
    - service: {name: gateway, state: started}
    - import_tasks: ../tasks/rollback/forwarded.yaml
    - name: They arrive in order once it is back
      assert: {that: 'incidents | map(attribute="alert.state") == ["firing", "resolved"]'}

- name: A refused, replayed or late delivery neither loses nor reopens an alert
  lab: alerts
  tasks:
    - fault: {id: copy, link: bridge->gateway, do: duplicate, copy: late}
    - import_tasks: ../tasks/rollback/alert.yaml
    - fault: {link: bridge->gateway, do: replay_response}
    - fault: {link: bridge->gateway, do: respond, status: 401}
    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ resolved }}"]}
    - name: Neither an old acknowledgement nor a refused token loses an alert
      assert: {that: &resolved 'incidents | map(attribute="alert.state") == ["resolved"]'}
    - fault: {release: copy}
    - import_tasks: ../tasks/rollback/forwarded.yaml
    - name: A late copy of the first delivery reopens nothing
      assert: {that: *resolved}

- name: An alert that the gateway permanently refuses does not block later ones
  lab: alerts
  tasks:
    - fault: {link: bridge->gateway, do: respond, status: 422, times: 2}
    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ firing }}", "{{ firing | combine({'fingerprint': 'b2'}) }}"]}
    - name: The refused alert is set aside, and the next one arrives
      http: {service: bridge, path: /set-aside, bearer: "{{ secrets.alert_token }}"}
      expect:
        json: {set_aside: [{error: http_422, occurrence: {fingerprint: "{{ firing.fingerprint }}"}}]}
        that: incidents | map(attribute="alert.fingerprint") == ["b2"]
