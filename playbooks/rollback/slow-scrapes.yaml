# Three scrapes take longer than a client will wait for one call. With `-e scrape_interval=1m -e calls=200`, this
# runs on Prometheus's defaults, and takes about seven minutes.
- name: Short calls reach a verdict, because each carries on from the last
  lab: rollback
  vars:
    scrape_interval: 2s
    recorded: pod:payments_succeeded:ratio_rate5m
  tasks:
    - import_tasks: ../tasks/rollback/policy.yaml
      vars: {query: "min({{ recorded }} and on (pod) payments_attempted)", series: "{{ recorded }}"}
    - import_tasks: ../tasks/rollback/ship.yaml
      vars: {revision: good, replicas: 0}
    - import_tasks: ../tasks/rollback/ship.yaml
      vars: {revision: bad}
    - name: Wait until the recording rule shows the outage
      http: {service: prometheus, path: /api/v1/query, query: {query: "{{ recorded }} == 0"}}
      until: pods[0] in response.text
      delay: 0.5
      retries: 600
    - import_tasks: ../tasks/rollback/alert.yaml
    - import_tasks: ../tasks/rollback/propose.yaml
    - import_tasks: ../tasks/rollback/approve.yaml
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - import_tasks: ../tasks/rollback/rolled-out.yaml

    - import_tasks: ../tasks/rollback/verify.yaml
      vars: {wait: 1}
    - set_fact: {first: "{{ recovery.json }}"}
    - service: {name: gateway, state: restarted}
    - import_tasks: ../tasks/rollback/verify.yaml
      vars: {wait: 0}
    - name: The first call has no verdict, and a restarted gateway counts from the same moment
      assert:
        that:
          - first.decision == "inconclusive" and first.next == "call guardian_verify_deployment_recovery again later"
          - recovery.json.evidence.source.rollout_seen_at == first.evidence.source.rollout_seen_at

    - import_tasks: ../tasks/rollback/keep-verifying.yaml
    - name: Asking again completes the incident, and no call took five seconds
      assert:
        that:
          - recovery.json.decision == "recovered"
          - recovery.json.evidence.source.series_window_seconds == 360
          - exchanges("client->gateway", method="POST") | rejectattr("status", "eq", 200) == []
