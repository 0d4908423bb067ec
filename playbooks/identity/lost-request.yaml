# A missing receipt does not prove that a write failed: the request may still be on its way.
- name: A request that never arrives stays unknown, and is never sent again
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: drop_request
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: reconcile, gives: execution_unknown}
    - service: {name: executor, state: restarted}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - set_fact: {unknown: "{{ action }}"}

    - import_tasks: ../tasks/approved-disable.yaml
      vars: {key: disable-2}
    - name: Meanwhile no other action may touch the target
      import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: target_busy}
  recover:
    - name: Cancelling ends the first action
      import_tasks: ../tasks/ask.yaml
      vars: {action: "{{ unknown }}", to: cancel, gives: cancelled}
    - name: A cancelled action cannot be executed again
      import_tasks: ../tasks/ask.yaml
      vars: {action: "{{ unknown }}", to: execute, gives: cancelled}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: []}

- name: A write that times out is not sent again
  lab:
    extends: identity
    services:
      executor:
        env: {CYBERGUARD_BACKEND_TIMEOUT_SECONDS: 1}
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        id: slow
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: hold
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - fault: {release: slow}
    - name: The write applies after all
      assert:
        that: exchanges("executor->identity", method="POST", status=200) | length == 1
      retries: 200
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: reconcile, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}
