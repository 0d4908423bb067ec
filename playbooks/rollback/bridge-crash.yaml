# The sender retries, as Alertmanager does.
- name: No alert is lost or duplicated, at whichever step the bridge is killed
  lab: alerts
  tasks:
    - loop:
        - {moment: before its write, link: client->bridge, do: kill_callee_before, retry: created}
        - {moment: after its write, link: client->bridge, do: kill_callee_after, retry: duplicate}
        - {moment: before it forwards, link: bridge->gateway, do: kill_caller_before, retry: duplicate}
        - {moment: before its checkpoint, link: bridge->gateway, do: kill_caller_after, retry: duplicate}
      vars:
        alerts: ["{{ firing | combine({'fingerprint': item.do}) }}"]
      block:
        - fault: {id: "{{ item.do }}", link: "{{ item.link }}", match: {method: POST}, do: "{{ item.do }}"}
        - import_tasks: ../tasks/rollback/send.yaml
        - fault: {wait: "{{ item.do }}"}
        - service: {name: bridge, state: started}
        - import_tasks: ../tasks/rollback/alert.yaml
        - name: Killed {{ item.moment }}, the alert reaches the gateway's log once
          sql:
            service: gateway
            db: state/evidence.db
            query: SELECT count(*) AS records FROM records WHERE body ->> 'fingerprint' = ?
            params: ["{{ item.do }}"]
          expect:
            rows: [{records: 1}]
            that: intake.json.alerts[0].disposition == item.retry

- name: A bridge with a full disk makes the sender retry
  lab: alerts
  tasks:
    - service: {name: bridge, disk: full}
    - import_tasks: ../tasks/rollback/send.yaml
    - name: It asks the sender to retry
      assert: {that: intake.status == 503}
    - service: {name: bridge, disk: free}
    - import_tasks: ../tasks/rollback/alert.yaml
    - name: The retry is accepted
      assert: {that: ['intake.json.alerts[0].disposition == "created"', incidents | length == 1]}
