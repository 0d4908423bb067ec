# Cancelling fences the operation at the identity service: either its receipt comes back, or it can never apply.
- name: A write that arrives after its cancel cannot apply
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        id: straggler
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: late
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, gives: cancelled}
    - fault: {release: straggler}
  invariants:
    - name: The write did arrive, and was refused
      assert:
        that: exchanges("executor->identity", fault="late")[0].reply.json.error == "operation_fenced"
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: []}

- name: Cancel finds that the write did apply
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: drop_response
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: A cancel counts only once its fence is confirmed
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: late
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - fault:
        link: executor->identity
        match: {path: /operations/*/fence}
        do: drop_response
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, gives: execution_unknown}
  recover:
    - name: Reading finds the fence
      import_tasks: ../tasks/ask.yaml
      vars: {to: reconcile, gives: cancelled}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: []}
