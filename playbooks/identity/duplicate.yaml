- name: A duplicated write applies once, though only the second reply is seen
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: duplicate
        reply: second
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
  invariants:
    - name: The identity service saw it twice
      assert:
        that: exchanges("executor->identity", method="POST")[0].deliveries == 2
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: A late copy of a disable does not undo its rollback
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        id: copy
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: duplicate
        copy: late
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rolled_back}
    - fault: {release: copy}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable, restore]}
