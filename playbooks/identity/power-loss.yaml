# A service relies on nothing that a power loss can take back: not its own writes, nor those of its predecessor.
- name: The dispatch is on disk before the write leaves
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

- name: A change is on disk before its receipt leaves
  lab: identity-watched
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - service: {name: identity, state: power_lost}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: The executor syncs a record that its predecessor wrote and did not sync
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
    - name: The ledger still has the denial that it sealed as its head
      http: {service: executor, path: /actions, bearer: "{{ secrets.executor_token }}"}
      expect:
        json:
          actions: [{status: denied}]

- name: The identity service syncs a receipt that its predecessor wrote and did not sync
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
