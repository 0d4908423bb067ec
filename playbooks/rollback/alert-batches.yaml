# One webhook holds many alerts, and each is dealt with by itself.
- name: A malformed or uncovered alert does not block the others in its batch
  lab: alerts
  tasks:
    - import_tasks: ../tasks/rollback/alert.yaml
      vars:
        alerts:
          - "{{ firing }}"
          - "{{ firing | combine({'fingerprint': 'b1', 'startsAt': 'yesterday'}) }}"
          - "{{ firing | combine({'fingerprint': 'c2', 'labels': {'alertname': 'DiskFull'}}) }}"
          - "{{ resolved | combine({'fingerprint': 'd3'}) }}"
          - "{{ firing | combine({'fingerprint': 'e4', 'labels': firing.labels | combine({'target': 'bank/vault'})}) }}"
    - name: Each gets its own disposition
      assert:
        that:
          - intake.json.alerts | map(attribute="disposition") == ["created", "rejected", "created", "remembered", "created"]
          - "'startsAt' in intake.json.alerts[1].reason"
    - name: The valid ones open incidents, with the target that the policy gives
      assert:
        that:
          - incidents | map(attribute="alert.fingerprint") == ["e4", firing.fingerprint]
          - incidents | map(attribute="alert.target") | unique == ["shop/payments"]
    - name: The alert that no rule covers is listed as set aside
      http: {service: bridge, path: /set-aside, bearer: "{{ secrets.alert_token }}"}
      expect:
        json: {set_aside: [{error: no_rule, occurrence: {fingerprint: c2}}]}

- name: Grafana's no-data alerts open no incident
  lab: alerts
  tasks:
    - name: The no-data alerts are ignored, and a real one is accepted
      http:
        service: bridge
        method: POST
        path: /alerts
        bearer: "{{ secrets.alert_token }}"
        json:
          version: "1"
          orgId: 1
          state: alerting
          alerts:
            - "{{ firing | combine({'fingerprint': 'a1', 'labels': firing.labels | combine({'alertname': 'DatasourceNoData'})}) }}"
            - "{{ firing | combine({'fingerprint': 'b2', 'annotations': {'grafana_state_reason': 'NoData'}}) }}"
            - "{{ firing | combine({'fingerprint': 'c3', 'values': {'B': 0.2}, 'panelURL': ''}) }}"
      expect:
        status: 200
        json: {alerts: [{disposition: ignored}, {disposition: ignored}, {disposition: created}]}
    - import_tasks: ../tasks/rollback/forwarded.yaml
    - name: A monitoring outage opens no incident
      assert: {that: 'incidents | map(attribute="alert.fingerprint") == ["c3"]'}

- name: The bridge reports alerts that the sender left out of its webhooks
  lab: alerts
  tasks:
    - name: Send a webhook that lacks {{ item }} alerts
      loop: [7, 0, 5]
      http:
        service: bridge
        method: POST
        path: /alerts
        bearer: "{{ secrets.alert_token }}"
        json: {truncatedAlerts: "{{ item }}", alerts: ["{{ firing }}"]}
    - {service: {name: bridge, state: killed}, register: bridge}
    - name: The bridge's log says so
      assert: {that: 'bridge.log | regex_findall("left ([0-9]+) alerts out") == ["7", "5"]'}
    - service: {name: bridge, state: started}
    - name: Its status counts them, even after a restart
      http: {service: bridge, path: /status, bearer: "{{ secrets.alert_token }}"}
      expect:
        json: {truncated_alerts: 12}
        that: response.json.last_truncated_at is not none
