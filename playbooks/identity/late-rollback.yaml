# An operator's request names one attempt, so a copy that arrives later cannot start or cancel another attempt.
- name: A late copy of a rollback request does not start another attempt
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - fault:
        id: request-copy
        link: client->executor
        match: {path: /actions/*/rollback}
        do: duplicate
        copy: late
    - fault:
        id: restore
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: late
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rollback_unknown}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, body: {attempt: 2}, gives: executed}
    - fault: {release: request-copy}
    - fault: {release: restore}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable]}

- name: A late copy of a cancel does not cancel the next attempt
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - fault:
        id: restores
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: late
        times: 2
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rollback_unknown}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, body: {attempt: 2}, gives: executed}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, body: {attempt: 2}, gives: rollback_unknown}
    - name: A repeat of the earlier cancel is refused
      import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, body: {attempt: 2}, gives: stale_attempt}
    - fault: {release: restores}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: reconcile, gives: rolled_back}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 3, applied: [disable, restore]}
