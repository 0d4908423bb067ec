# Nothing is sent by hand: Prometheus notices the bad release, and Alertmanager tells the bridge.
- name: A bad release is noticed, rolled back after approval, and seen to recover
  lab: rollback
  vars: {alertmanager: true}
  tasks:
    - import_tasks: ../tasks/rollback/ship.yaml
      vars: {revision: good}
    - name: Wait until Prometheus sees it healthy
      http: {service: prometheus, path: /api/v1/query, query: {query: "{{ series }} == 1"}}
      until: response.json.data.result | length == 1
      retries: 600
    - import_tasks: ../tasks/rollback/ship.yaml
      vars: {revision: bad}
    - import_tasks: ../tasks/rollback/await-alert.yaml
      vars: {state: firing}
    - name: Alertmanager's webhook opened the incident
      assert:
        that:
          - exchanges("alertmanager->bridge")[0].reply.json.alerts[0].incident_id == incident_id
          - incidents | map(attribute="stage") == ["alert_received"]

    # The alert can fire while the last healthy Pod is still scraped, and hides the breach from the policy.
    - import_tasks: ../tasks/rollback/failing.yaml
    - import_tasks: ../tasks/rollback/propose.yaml
    - name: The approver is shown what would change
      assert:
        that: >
          action.json.rollback.changes == [
            {"path": "spec.containers[payments].env[FEE_PERCENT].value", "before": "2,9", "after": "2.9"},
            {"path": "spec.containers[payments].image", "before": "payments:bad", "after": "payments:good"}]
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - name: Nothing happens before approval
      assert: {that: [rollback.json.error == "not_approved", "patches == []"]}

    - import_tasks: ../tasks/rollback/approve.yaml
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - import_tasks: ../tasks/rollback/await-alert.yaml
      vars: {state: resolved}
    - name: The alert resolves, but that does not complete the incident
      assert: {that: 'incidents | map(attribute="stage") == ["recovery_check"]'}

    - import_tasks: ../tasks/rollback/verify.yaml
    - name: The incident completes, after one write
      assert:
        that:
          - recovery.json.decision == "recovered"
          - incident.stage == "completed"
          - patches == [200]

- name: An alert that resolves because the metric has stopped is not a recovery
  lab: rollback
  vars: {alertmanager: true}
  tasks:
    - import_tasks: ../tasks/rollback/outage.yaml
      vars: {history: [unwatched, bad]}
    - import_tasks: ../tasks/rollback/await-alert.yaml
      vars: {state: firing}
    - import_tasks: ../tasks/rollback/propose.yaml
    - import_tasks: ../tasks/rollback/approve.yaml
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - import_tasks: ../tasks/rollback/rolled-out.yaml
    - import_tasks: ../tasks/rollback/await-alert.yaml
      vars: {state: resolved}
    - import_tasks: ../tasks/rollback/verify.yaml
      vars: {wait: 1}
    - name: Without samples, verification is inconclusive
      assert:
        that:
          - recovery.json.decision == "inconclusive" and recovery.json.reason == "no_series"
          - incident.stage == "recovery_check"
