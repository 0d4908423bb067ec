# Each play damages the ledger under a running executor, which holds an approval that it could be tricked into using.
- name: An edited record stops every write
  lab: identity
  breaks: &history [action-history.json]
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
      vars: {key: "disable-{{ item }}"}
      loop: [1, 2]
    - name: Change the approver of the earlier action
      sql:
        service: executor
        db: ledger.db
        query: UPDATE records SET body = replace(body, 'lab-harness', 'someone-else') WHERE sequence = 2
    - name: The next execute is refused, although it is for the later action
      import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: ledger_invalid}
    - import_tasks: ../tasks/ledger-is-refused.yaml
      vars: {because: record 2 does not match its MAC}
  invariants: &untouched
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}

- name: A removed record stops every write
  lab: identity
  breaks: *history
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: deny, gives: denied}
    - import_tasks: ../tasks/propose.yaml
      vars: {key: another}
    - name: The denial is taken out
      sql: {service: executor, db: ledger.db, query: DELETE FROM records WHERE sequence = 3}
    - import_tasks: ../tasks/ledger-is-refused.yaml
      vars: {action: "{{ approval }}", because: record 3 is missing}
  invariants: *untouched

- name: Swapped records stop every write
  lab: identity
  breaks: *history
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: deny, gives: denied}
    - name: The denial is put before the approval
      sql:
        service: executor
        db: ledger.db
        query: |
          UPDATE records SET sequence = -sequence WHERE sequence > 1;
          UPDATE records SET sequence = 5 + sequence WHERE sequence < 0
    - service: {name: executor, state: restarted}
    - import_tasks: ../tasks/ledger-is-refused.yaml
      vars: {because: record 2 does not match its MAC}
  invariants: *untouched

- name: A trigger that would discard new records stops every write
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - sql:
        service: executor
        db: ledger.db
        query: CREATE TRIGGER swallow BEFORE INSERT ON records BEGIN SELECT RAISE(IGNORE); END
    - import_tasks: ../tasks/ledger-is-refused.yaml
      vars: {because: schema was changed}
  invariants: *untouched

- name: An executor that started on a damaged ledger recovers once it is repaired
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: kill_caller_after
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: connection closed}
    - sql: {service: executor, db: ledger.db, query: "UPDATE records SET body = body || ' '"}
    - service: {name: executor, state: started}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: ledger_invalid}
    - sql: {service: executor, db: ledger.db, query: UPDATE records SET body = rtrim(body)}
    - name: The write that was under way is now recorded as unknown
      import_tasks: ../tasks/export.yaml
      vars: {shows: {actions: [{status: execution_unknown}]}}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}
