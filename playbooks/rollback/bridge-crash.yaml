# Wherever the bridge dies, a sender that retries loses no alert and doubles none.
- name: The bridge is killed in each of its windows
  lab: alerts
  tasks:
    - loop:
        - {window: before its write, link: client->bridge, do: kill_callee_before, retry: created}
        - {window: after its write, link: client->bridge, do: kill_callee_after, retry: duplicate}
        - {window: before it forwards, link: bridge->gateway, do: kill_caller_before, retry: duplicate}
        - {window: before its checkpoint, link: bridge->gateway, do: kill_caller_after, retry: duplicate}
      vars:
        alerts: ["{{ firing | combine({'fingerprint': item.do}) }}"]
      block:
        - fault: {id: "{{ item.do }}", link: "{{ item.link }}", match: {method: POST}, do: "{{ item.do }}"}
        - import_tasks: ../tasks/rollback/send.yaml
        - fault: {wait: "{{ item.do }}"}
        - service: {name: bridge, state: started}
        - import_tasks: ../tasks/rollback/alert.yaml
        - name: Killed {{ item.window }}, the alert reaches the gateway's log once
          sql:
            service: gateway
            db: state/evidence.db
            query: SELECT count(*) AS records FROM records WHERE body ->> 'fingerprint' = ?
            params: ["{{ item.do }}"]
          expect:
            rows: [{records: 1}]
            that: intake.json.alerts[0].disposition == item.retry

- name: The bridge's disk is full
  lab: alerts
  tasks:
    - service: {name: bridge, disk: full}
    - import_tasks: ../tasks/rollback/send.yaml
    - name: It asks the sender to retry
      assert: {that: intake.status == 503}
    - service: {name: bridge, disk: free}
    - import_tasks: ../tasks/rollback/alert.yaml
    - name: The retry is taken
      assert: {that: ['intake.json.alerts[0].disposition == "created"', incidents | length == 1]}
