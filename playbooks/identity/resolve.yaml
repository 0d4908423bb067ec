# When a write cannot be cancelled, an operator may abandon it with `resolve`. The ledger then says that it may still apply.
- name: An abandoned write frees its target, and is recorded as executed if it applies after all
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
    - service: {name: identity, state: killed}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: resolve, body: {finding: The identity service is gone}, gives: abandoned}
    - assert:
        that: "'may still apply' in reply.json.reason"

    - service: {name: identity, state: started}
    - fault: {release: late-write}
    - set_fact: {abandoned: "{{ action }}"}
    - import_tasks: ../tasks/approved-disable.yaml
      vars: {key: disable-2}
    - name: Another action is sent, and is rejected because the account is already disabled
      import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_rejected}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {action: "{{ abandoned }}", to: reconcile, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable]}

- name: A replaced identity service cannot cancel a write to the old one
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: drop_response
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - service: {name: identity, state: killed}
    - file: {service: identity, state: absent}
    - service: {name: identity, state: started}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, gives: execution_unknown}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: resolve, body: {finding: The database was replaced}, gives: abandoned}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: []}
