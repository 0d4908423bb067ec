- name: A replayed approval causes no second write, even after a restart
  lab: identity
  tasks:
    - fault:
        id: replay
        link: client->executor
        match: {path: /actions/*/approve}
        do: duplicate
        copy: late
    - import_tasks: ../tasks/approved-disable.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rolled_back}
    - service: {name: executor, state: restarted}
    - fault: {release: replay}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: rolled_back}
  invariants:
    - name: The approval did arrive twice
      assert:
        that: exchanges("client->executor", path="/actions/*/approve")[0].deliveries == 2
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable, restore]}
