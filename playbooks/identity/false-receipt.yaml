- name: Verification fails when a backend reports a change that it did not make
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - name: Make the accounts table ignore every update
      sql:
        service: identity
        db: identity.db
        query: CREATE TRIGGER swallow BEFORE UPDATE ON accounts BEGIN SELECT RAISE(IGNORE); END
    - name: The executor gets a valid receipt
      import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: failed, reason: target_has_access}
    - import_tasks: ../tasks/export.yaml
      vars: {shows: {actions: [{status: executed, verification_status: failed}]}}
  invariants:
    - name: The target was indeed never locked out
      sql: {service: identity, db: identity.db, query: SELECT name FROM accounts WHERE disabled}
      expect: {rows: []}
