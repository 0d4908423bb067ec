- name: An outage that locks everyone out is not a verified disable
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - sql:
        service: identity
        db: identity.db
        query: UPDATE accounts SET disabled = 1 WHERE name = 'control-lab'
      expect: {changed: 1}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: failed, reason: control_locked_out}
  invariants:
    - name: The gateway did probe both accounts
      assert:
        that: exchanges("gateway->identity") | map(attribute="status") == [403, 403]
