# A cancel asks the identity service to fence the write: to refuse it if it still arrives. If the write has already
# applied, the identity service returns its receipt instead.
- name: A write that arrives after its cancel cannot apply
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        id: late-write
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: late
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, gives: cancelled}
    - fault: {release: late-write}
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

- name: A cancel counts only once the identity service has confirmed it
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
    - name: Reconciling finds that the write was fenced
      import_tasks: ../tasks/ask.yaml
      vars: {to: reconcile, gives: cancelled}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: []}
