- name: Nothing is executed without an approval
  lab: identity
  tasks:
    - import_tasks: ../tasks/propose.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: not_approved}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: reconcile, gives: pending_approval}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: not_dispatched}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}

- name: A denial is final
  lab: identity
  tasks:
    - import_tasks: ../tasks/propose.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: deny, gives: denied}
    - name: It cannot be approved afterwards
      import_tasks: ../tasks/ask.yaml
      vars:
        to: approve
        body: {proposal_sha256: "{{ action.json.proposal_sha256 }}", approver: lab-harness}
        gives: wrong_status
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: not_approved}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}
