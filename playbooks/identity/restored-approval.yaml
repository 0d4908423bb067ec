# An executor cannot tell its own folder from an older copy, so it accepts no approval from before its start.
- name: Restoring a backup does not revive an approval that was withdrawn
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - file: {service: executor, src: ., path: ../backup}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: deny, gives: denied}

    - service: {name: executor, state: killed}
    - file: {service: executor, src: ../backup}
    - service: {name: executor, state: started}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: approval_expired}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}

- name: A restart of the executor expires an unused approval, and keeps a pending proposal
  lab: identity
  tasks:
    - import_tasks: ../tasks/propose.yaml
      vars: {key: pending}
    - set_fact: {pending: "{{ action }}"}
    - import_tasks: ../tasks/approved-disable.yaml

    - service: {name: executor, state: restarted}
    - name: The gateway sees the expiry before anyone tries to execute
      import_tasks: ../tasks/export.yaml
      vars: {shows: {actions: [{status: pending_approval}, {status: expired}]}}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: approval_expired}

    - set_fact: {action: "{{ pending }}"}
    - import_tasks: ../tasks/approve.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: A backup that is restored under a running executor revives no approval
  lab: identity
  tasks:
    - import_tasks: ../tasks/propose.yaml
    - file: {service: executor, src: ., path: ../pending}
    - import_tasks: ../tasks/approve.yaml
    - file: {service: executor, src: ., path: ../approved}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: deny, gives: denied}

    - service: {name: executor, state: killed}
    - file: {service: executor, src: ../pending}
    - service: {name: executor, state: started}
    - name: The newer backup continues the chain that the executor knows, so it is valid
      file: {service: executor, src: ../approved}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: approval_expired}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}
