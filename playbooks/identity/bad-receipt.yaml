# A write's outcome stays unknown until the executor has a complete receipt that the identity service signed for it.
- name: A forged receipt proves nothing
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: respond
        status: 200
        json:
          signature: forged
          receipt:
            operation_id: "{{ action.json.action_id }}-1"
            environment_id: "{{ action.json.proposal.binding.environment_id }}"
            outcome: applied
            request:
              operation: disable
              account: compromised-lab
              environment_id: "{{ action.json.proposal.binding.environment_id }}"
              action_id: "{{ action.json.action_id }}"
              run_id: "{{ run_id }}"
            reason: null
            at: 2030-01-01T00:00:00Z
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - assert:
        that: "'signature' in reply.json.reason"
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: []}

- name: A valid receipt for another operation proves nothing
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: replay_response
    - name: The rollback is answered with the disable's receipt
      import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rollback_unknown}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable]}

- name: A receipt that is cut off proves nothing
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: respond_after
        status: 200
        headers: {Content-Length: 500}
        body: '{"receipt": {"outcome": "applied"'
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: reconcile, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: An error status is no proof that the write was refused
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: respond_after
        status: 409
        json: {error: operation_refused, reason: said by a middlebox}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
  recover:
    - import_tasks: ../tasks/ask.yaml
      vars: {to: reconcile, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}
