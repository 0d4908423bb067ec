- name: An expired approval can never be used
  lab: identity
  vars:
    approval_ttl: 0.2
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - name: Its time runs out
      command: [sleep, "{{ approval_ttl }}"]
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: approval_expired}

    - service: {name: executor, state: restarted, env: {CYBERGUARD_APPROVAL_TTL_SECONDS: 900}}
    - name: Neither a longer lifetime nor approving again revives it
      import_tasks: ../tasks/ask.yaml
      vars:
        to: approve
        body: {proposal_sha256: "{{ action.json.proposal_sha256 }}", approver: lab-harness}
        gives: wrong_status
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: approval_expired}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}

- name: Repeating an approval does not renew it
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - set_fact: {first: "{{ approval.json }}"}
    - import_tasks: ../tasks/approve.yaml
    - name: Nothing about the action has changed
      assert:
        that: approval.json == first
