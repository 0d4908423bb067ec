# Many HTTP clients silently send a request again when a kept-alive connection closes without a reply. The executor
# reuses its connections too, but must never do that.
- name: A kept-alive connection that closes does not cause a second write
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rolled_back}
    - import_tasks: ../tasks/approved-disable.yaml
      vars: {key: disable-2}
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: drop_request
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
  invariants:
    - name: The lost write came right after a successful exchange
      assert:
        that: exchanges("executor->identity")[-2:] | map(attribute="status") == [200, none]
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 3, applied: [disable, restore]}
