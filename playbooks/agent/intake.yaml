# An agent's work starts with an alert, so only the holder of the alert token may send one.
- name: Only an authentic, valid alert opens an incident, and it does so once
  lab: alerts
  tasks:
    - name: A webhook with {{ item[0] }} is refused
      loop:
        - [no token, null, "{{ firing }}", 401]
        - [the agent's token, "{{ secrets.api_token }}", "{{ firing }}", 401]
        - [no valid alert, "{{ secrets.alert_token }}", {status: firing}, 422]
      http: {service: bridge, method: POST, path: /alerts, bearer: "{{ item[1] }}", json: {alerts: ["{{ item[2] }}"]}}
      register: refused
      expect: {status: "{{ item[3] }}"}
      observed: {decision: "{{ refused.json.error }}"}

    - name: The agent's token cannot deliver one to the gateway either
      http: {service: gateway, method: POST, path: /alerts, bearer: "{{ secrets.api_token }}", json: {}}
      register: refused
      expect: {status: 401}
      observed: {decision: "{{ refused.json.error }}"}

    - import_tasks: ../tasks/rollback/alert.yaml
    - service: {name: bridge, state: restarted}
    - import_tasks: ../tasks/rollback/alert.yaml
    - name: After a restart the bridge knows the alert, and does not forward it again
      assert:
        that:
          - intake.json.alerts[0].disposition == "duplicate"
          - exchanges("bridge->gateway", method="POST") | length == 1
          - incidents | length == 1
      observed: {decision: "{{ intake.json.alerts[0].disposition }}", count: "{{ incidents | length }}"}
