# The action here is simulated, and changes nothing. agent/disable and agent/rollback change real targets.
- name: An approved incident completes after a restart
  lab: agent
  vars: {execution_mode: simulation}
  tasks:
    - import_tasks: ../tasks/agent/propose.yaml
    - import_tasks: ../tasks/agent/restart.yaml
    - import_tasks: ../tasks/rollback/operator.yaml
      vars: {verb: approve, body: {proposal_sha256: "{{ action.json.proposal_sha256 }}"}}
    - service: {name: gateway, state: restarted}     # restarting the executor would expire the approval

    - import_tasks: ../tasks/agent/propose.yaml
    - name: The agent finds its proposal again, approved
      assert:
        that: [reply.action_id == ruling.json.action_id, reply.status == "approved"]
      observed: {decision: "{{ reply.status }}"}

    - import_tasks: ../tasks/agent/execute.yaml
    - name: It is executed, and reported as simulated
      assert:
        that: [reply.status == "executed", reply.result == "simulated_success"]
      observed: {decision: "{{ reply.result }}"}

    - import_tasks: ../tasks/agent/verify.yaml
      vars: {scenario: simulated_account_takeover}
    - import_tasks: ../tasks/agent/restart.yaml
    - import_tasks: ../tasks/agent/conclude.yaml
      vars: {outcome: resolved}
    - name: After verification the incident is completed, and the conclusion is accepted
      assert:
        that: [incident.stage == "completed", reply.decision == "finding", incident.actions | length == 1]
      observed: {stage: "{{ incident.stage }}", decision: "{{ reply.decision }}"}

- name: An agent proposes again after a restart of the executor has expired the approval
  lab: agent
  vars: {execution_mode: simulation}
  tasks:
    - import_tasks: ../tasks/agent/propose.yaml
    - import_tasks: ../tasks/rollback/operator.yaml
      vars: {verb: approve, body: {proposal_sha256: "{{ action.json.proposal_sha256 }}"}}
    - import_tasks: ../tasks/agent/restart.yaml

    - import_tasks: ../tasks/agent/execute.yaml
    - name: Execution is refused, with the advice to propose again
      assert:
        that: [reply.error == "approval_expired", reply.next == "call response_propose_action again"]
      observed: {decision: "{{ reply.error }}"}

    - import_tasks: ../tasks/agent/propose.yaml
    - name: The new proposal needs an approval of its own
      assert:
        that: [reply.action_id != ruling.json.action_id, reply.status == "pending_approval"]
      observed: {decision: "{{ reply.status }}"}
