- name: A full disk refuses the action before any effect
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - service: {name: executor, disk: full}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: storage_failed}
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}
  recover:
    - service: {name: executor, disk: free}
    - name: The approval can still be used
      import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: A disk that fills while the write is in flight does not cause a second write
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        id: write
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: hold
    - parallel:
        - import_tasks: ../tasks/ask.yaml
          vars: {to: execute, gives: storage_failed}
        - block:
            - fault: {wait: write}
            - service: {name: executor, disk: full}
            - fault: {release: write}
  recover:
    - service: {name: executor, disk: free}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: On a full disk the identity service makes neither the change nor its receipt
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - service: {name: identity, disk: full}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
  recover:
    - service: {name: identity, disk: free}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, gives: cancelled}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: []}
