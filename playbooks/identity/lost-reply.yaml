# The write applies, but its reply is lost. The executor must look the outcome up, and never write again.
- name: A lost reply never disables twice
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: drop_response
    - name: The outcome is unknown
      import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - service: {name: executor, state: restarted}
    - service: {name: identity, state: restarted}
  recover:
    - name: Executing again only reads, and finds the receipt
      import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: A lost reply never restores twice
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: drop_response
    - name: The outcome is unknown
      import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rollback_unknown}
    - service: {name: executor, state: restarted}
    - service: {name: identity, state: restarted}
    - name: While the rollback's outcome is unknown, the action cannot be verified
      import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: action_not_active}
  recover:
    - name: Rolling back again only reads, and finds the receipt
      import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rolled_back}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable, restore]}
