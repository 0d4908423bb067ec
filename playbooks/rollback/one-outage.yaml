# After a restart of Prometheus, one outage can have several start times, and so several incidents.
- name: One outage gets one rollback
  lab: rollback
  vars:
    reminder_seconds: 0.001
    moved: "{{ firing | combine({'startsAt': '2026-03-01T09:04:00Z'}) }}"
  tasks:
    - import_tasks: ../tasks/rollback/outage.yaml
      vars: {history: [worse, good, bad]}
    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ firing | combine({'startsAt': '2026-03-01T08:00:00Z'}) }}"]}
    - import_tasks: ../tasks/rollback/propose.yaml
    - import_tasks: ../tasks/rollback/operator.yaml
      vars: {verb: deny}

    - import_tasks: ../tasks/rollback/alert.yaml
    - import_tasks: ../tasks/rollback/propose.yaml
    - name: A blocked incident does not stop a later alert from getting its own
      assert:
        that:
          - incidents | map(attribute="stage") == ["alert_received", "blocked"]
          - action.json.status == "pending_approval"
    - import_tasks: ../tasks/rollback/approve.yaml
    - set_fact: {first: {id: "{{ incident_id }}", action: "{{ action }}"}}

    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ moved }}"]}
    - import_tasks: ../tasks/rollback/propose.yaml
    - name: While that incident's rollback is open, the next incident cannot propose one
      assert:
        that:
          - action.status == 409 and action.json.error == "rollback_in_progress"
          - action.json.incident_id == first.id

    - import_tasks: ../tasks/rollback/roll-back.yaml
      vars: {incident_id: "{{ first.id }}", action: "{{ first.action }}"}
    - &propose_again
      import_tasks: ../tasks/rollback/call.yaml
      vars: {tool: propose_remediation, arguments: {reason: Payments fail}}
    - name: It cannot propose one while that rollback awaits verification
      assert: {that: [rollback.json.decision == "rolled_back", reply.json.error == "rollback_in_progress"]}

    - import_tasks: ../tasks/rollback/verify.yaml
      vars: {incident_id: "{{ first.id }}"}
    - *propose_again
    - name: It cannot propose one afterwards, on a breach that was seen before that rollback
      assert: {that: [recovery.json.decision == "recovered", reply.json.error == "stale_evidence"]}

    - import_tasks: ../tasks/rollback/propose.yaml
    - import_tasks: ../tasks/rollback/observe.yaml
    - name: A fresh query clears that incident
      assert:
        that:
          - action.json.error == "no_breach"
          - incident.stage == "cleared"
          - patches == [200]

    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ moved }}", "{{ firing }}"]}
    - name: If its alert goes on firing it is reopened, and the completed one is not
      assert: {that: 'incidents | map(attribute="stage") == ["alert_received", "completed", "blocked"]'}
    - *propose_again
    - name: A query from before the reopening no longer counts
      assert: {that: reply.json.error == "query_required"}
