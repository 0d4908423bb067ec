- name: A simulated action never verifies a real account
  lab: identity
  vars:
    execution_mode: simulation
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - assert:
        that: reply.json.result == "simulated_success"
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: other_backend}
    - import_tasks: ../tasks/verify.yaml
      vars: {scenario: simulated_account_takeover, verdict: verified, reason: contract_met}
    - name: The evidence says that it is a simulation
      assert:
        that:
          - evidence.json.execution == "simulated"
          - evidence.json.verification_scope == "simulated_response_contract"
    - import_tasks: ../tasks/verify.yaml
      vars: {scenario: simulated_bad_release, verdict: failed, reason: contract_not_met}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}

- name: Neither a simulated scenario nor the caller's own verdict verifies a real action
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - import_tasks: ../tasks/verify.yaml
      vars: {scenario: simulated_account_takeover, verdict: inconclusive, reason: other_backend}
    - import_tasks: ../tasks/verify.yaml
      vars: {scenario: live, arguments: {verdict: verified}, verdict: inconclusive, reason: live_not_verifiable}
    - assert:
        that: evidence.json.reported_verdict == "verified"
    - import_tasks: ../tasks/export.yaml
      vars: {shows: {actions: [{verification_status: pending}]}}
  invariants:
    - name: No account was probed
      assert:
        that: exchanges("gateway->identity") == []
