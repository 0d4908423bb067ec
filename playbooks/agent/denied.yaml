- name: A denied incident stays blocked after a restart
  lab: agent
  vars: {execution_mode: simulation}
  tasks:
    - import_tasks: ../tasks/agent/propose.yaml
    - import_tasks: ../tasks/rollback/operator.yaml
      vars: {verb: deny, body: {reason: That paste is from last year}}
    - import_tasks: ../tasks/agent/restart.yaml

    - import_tasks: ../tasks/agent/execute.yaml
    - name: The agent is refused, and told to stop
      assert:
        that: [reply.refused, reply.error == "not_approved", reply.next is match("stop")]
      observed: {decision: "{{ reply.error }}"}

    - import_tasks: ../tasks/agent/conclude.yaml
      vars: {outcome: resolved}
    - name: It cannot call the incident resolved
      assert:
        that: [reply.error == "sent_back", 'reply.missing == ["execution"]']
      observed: {decision: "{{ reply.error }}"}

    - import_tasks: ../tasks/agent/conclude.yaml
      vars: {outcome: needs_operator}
    - name: It hands over to an operator, and the incident stays blocked with no write sent
      assert:
        that:
          - reply.decision == "finding"
          - incident.stage == "blocked" and incident.stage_reason == "denied"
          - incident.actions | map(attribute="attempt") == [0]
      observed: {stage: "{{ incident.stage }}", dispatches: "{{ incident.actions[0].attempt }}"}
