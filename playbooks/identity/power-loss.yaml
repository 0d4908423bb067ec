# A service syncs data before it relies on it. That includes data that it wrote before a crash and had not yet synced.
- name: The executor syncs its record of a write before it sends the write
  lab: identity-watched
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: power_loss
        victim: caller
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: connection closed}
    - service: {name: executor, state: started}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: The identity service syncs a change before it sends the receipt
  lab: identity-watched
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - service: {name: identity, state: power_lost}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: After a crash, the executor syncs the record that it had not yet synced
  lab: identity-watched
  tasks:
    - import_tasks: ../tasks/propose.yaml
    - fault: {link: executor->disk, match: {operation: sync ledger.db-wal}, do: crash}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: deny, gives: connection closed}
    - service: {name: executor, state: started}
    - service: {name: executor, state: power_lost}
    - service: {name: executor, state: started}
  invariants:
    - name: The ledger still has the denial
      http: {service: executor, path: /actions, bearer: "{{ secrets.executor_token }}"}
      expect:
        json:
          actions: [{status: denied}]

- name: After a crash, the identity service syncs the receipt that it had not yet synced
  lab: identity-watched
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault: {link: identity->disk, match: {operation: sync identity.db-wal}, do: crash}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - service: {name: identity, state: started}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: reconcile, gives: executed}
    - service: {name: identity, state: power_lost}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}
