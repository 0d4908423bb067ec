- name: An approval covers only the proposal that it names
  lab: identity
  tasks:
    - import_tasks: ../tasks/propose.yaml
      vars: {key: first}
    - set_fact: {first: "{{ action }}"}
    - import_tasks: ../tasks/propose.yaml
      vars: {key: second}
    - name: The first proposal's digest does not approve the second
      import_tasks: ../tasks/ask.yaml
      vars:
        to: approve
        body: {proposal_sha256: "{{ first.json.proposal_sha256 }}", approver: lab-harness}
        gives: other_proposal
    - import_tasks: ../tasks/approve.yaml
    - name: Approving the second does not approve the first
      import_tasks: ../tasks/ask.yaml
      vars: {action: "{{ first }}", to: execute, gives: not_approved}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: An idempotency key identifies one proposal
  lab: identity
  tasks:
    - import_tasks: ../tasks/propose.yaml
    - set_fact: {first: "{{ action }}"}
    - service: {name: executor, state: restarted}
    - import_tasks: ../tasks/propose.yaml
    - name: The same request gives the same proposal
      assert:
        that: action.json == first.json
    - name: A different request with the same key is refused
      http:
        service: executor
        method: POST
        path: /actions/propose
        bearer: "{{ secrets.executor_token }}"
        json: "{{ first.json.proposal | omit('action_id', 'binding') | combine({'reason': 'Something else'}) }}"
      expect:
        status: 409
        json: {error: idempotency_conflict}
