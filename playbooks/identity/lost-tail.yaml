# Without its newest records, the ledger is still a valid chain, and shows a used approval as unused. The executor
# notices the loss because `ledger.head` holds the ledger's true length.
- name: Deleting the ledger's newest records does not revive an approval
  lab: identity
  breaks: [action-history.json]
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rolled_back}
    - service: {name: executor, state: killed}
    - sql: {service: executor, db: ledger.db, query: DELETE FROM records WHERE sequence > 2}
    - service: {name: executor, state: started}
    - import_tasks: ../tasks/ledger-is-refused.yaml
      vars: {because: known to reach record 6}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable, restore]}

- name: A lost write-ahead log does not revive an approval
  lab: identity
  breaks: [action-history.json]
  tasks:
    - import_tasks: ../tasks/propose.yaml
    - service: {name: executor, state: stopped}
    - sql: {service: executor, db: ledger.db, query: PRAGMA wal_checkpoint(TRUNCATE)}
    - service: {name: executor, state: started}
    - import_tasks: ../tasks/approve.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: deny, gives: denied}
    - service: {name: executor, state: killed}
    - file: {service: executor, path: ledger.db-wal, state: absent}
    - service: {name: executor, state: started}
    - import_tasks: ../tasks/ledger-is-refused.yaml
      vars: {because: known to reach record 3}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}

- name: Deleting the newest records and ledger.head does not revive an approval
  lab: identity
  breaks: [action-history.json]
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: deny, gives: denied}
    - service: {name: executor, state: killed}
    - sql: {service: executor, db: ledger.db, query: DELETE FROM records WHERE sequence > 2}
    - file: {service: executor, path: ledger.head, state: absent}
    - service: {name: executor, state: started}
    - import_tasks: ../tasks/ledger-is-refused.yaml
      vars: {because: is missing}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}
