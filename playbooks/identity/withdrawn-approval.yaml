# The executor reads the target once more before it writes. The approval is withdrawn during that read.
- name: An approval that is withdrawn while an execute is in flight is not used
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        id: last-read
        link: executor->identity
        match: {path: /health}
        do: hold
    - parallel:
        - import_tasks: ../tasks/ask.yaml
          vars: {to: execute, gives: not_approved}
        - block:
            - fault: {wait: last-read}
            - import_tasks: ../tasks/ask.yaml
              vars: {to: deny, gives: denied}
            - fault: {release: last-read}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}
