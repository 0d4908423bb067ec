# An approval covers one target, at one address, in one environment. If any of them changes before the write is sent,
# the executor refuses the action.
- name: A proposal is void once the executor points at another address
  lab: identity-with-decoy
  tasks:
    - import_tasks: ../tasks/propose.yaml
    - service: {name: decoy, state: stopped}
    - name: The decoy gets a copy of the accounts, so that only the address differs
      file: {service: decoy, src: ../identity}
    - service: {name: decoy, state: started}
    - service:
        name: executor
        state: restarted
        env: {CYBERGUARD_LAB_URL: "{{ link('decoy') }}"}
    - import_tasks: ../tasks/approve.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: binding_changed}
    - assert:
        that: "'the origin changed' in reply.json.reason"
  invariants:
    - assert:
        that: exchanges("executor->decoy", method="POST") == []
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}

- name: An approval is void once the identity service is replaced
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - service: {name: identity, state: stopped}
    - file: {service: identity, state: absent}
    - service: {name: identity, state: started}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: binding_changed}
    - name: The approval cannot be used again
      import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: not_approved}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}

- name: A target that leaves the allowlist after the proposal is not acted on
  lab: identity
  tasks:
    - import_tasks: ../tasks/propose.yaml
    - service:
        name: executor
        state: restarted
        env: {CYBERGUARD_ALLOWLIST: "disable_account:someone-else"}
    - import_tasks: ../tasks/approve.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: not_allowlisted}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}

- name: What was proposed as a simulation is not executed for real
  lab: identity
  vars:
    execution_mode: simulation
  tasks:
    - import_tasks: ../tasks/propose.yaml
    - service: {name: executor, state: restarted, env: {CYBERGUARD_EXECUTION_MODE: lab}}
    - import_tasks: ../tasks/approve.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: binding_changed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}
