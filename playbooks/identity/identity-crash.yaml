# At the identity service there is never a change without its receipt, nor a receipt without its change.
- name: A disable applies at most once if the identity service dies just before it arrives
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: kill_callee_before
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - service: {name: identity, state: started}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, gives: cancelled}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: []}

- name: A disable is not repeated if the identity service dies just after it applied
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: kill_callee_after
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - service: {name: identity, state: started}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: reconcile, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: A restore applies at most once if the identity service dies just before it arrives
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: kill_callee_before
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rollback_unknown}
    - service: {name: identity, state: started}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, body: {attempt: 2}, gives: executed}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable]}

- name: A restore is not repeated if the identity service dies just after it applied
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: kill_callee_after
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rollback_unknown}
    - service: {name: identity, state: started}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: reconcile, gives: rolled_back}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable, restore]}
