# The executor records each write on disk before it sends it. After a restart it therefore looks the outcome up,
# and does not write again.
- name: A disable applies at most once if the executor dies just before it arrives
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: kill_caller_before
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: connection closed}
    - service: {name: executor, state: started}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, gives: cancelled}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: []}

- name: A disable is not repeated if the executor dies just after it applied
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: kill_caller_after
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: connection closed}
    - service: {name: executor, state: started}
    - name: The restarted executor records the outcome as unknown
      import_tasks: ../tasks/export.yaml
      vars: {shows: {actions: [{status: execution_unknown}]}}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: A restore applies at most once if the executor dies just before it arrives
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: kill_caller_before
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: connection closed}
    - service: {name: executor, state: started}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rollback_unknown}
    - name: Once that attempt is cancelled, the account stays disabled
      import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, body: {attempt: 2}, gives: executed}
    - name: A new attempt may follow
      import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, body: {attempt: 2}, gives: rolled_back}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 3, applied: [disable, restore]}

- name: A restore is not repeated if the executor dies just after it applied
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: kill_caller_after
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: connection closed}
    - service: {name: executor, state: started}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rolled_back}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable, restore]}
