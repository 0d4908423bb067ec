# An older copy of the executor's whole folder is valid in itself. Only the gateway, which remembers the
# newest ledger record that it has seen, can tell that records are missing.
- name: The gateway distrusts a ledger restored from a backup until an operator records the loss
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - file: {service: executor, src: ., path: ../backup}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rolled_back}
    - name: The gateway sees the rollback
      import_tasks: ../tasks/export.yaml
      vars: {shows: {audit: {length: 6}}}

    - service: {name: executor, state: killed}
    - file: {service: executor, src: ../backup}
    - service: {name: executor, state: started}
    - name: The executor itself finds nothing wrong
      http: {service: executor, path: /audit/verify, bearer: "{{ secrets.audit_reader_token }}"}
      expect:
        json: {valid: true, length: 4}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: audit_invalid}

    - import_tasks: ../tasks/approved-disable.yaml
      vars: {key: "padding-{{ item }}"}
      loop: [1, 2]
    - service: {name: gateway, state: restarted}
    - name: Adding new records does not hide the loss
      import_tasks: ../tasks/export.yaml
      vars: {shows: {audit: {status: invalid}, actions: []}}
  recover:
    - http: {service: gateway, path: /audit/witness, bearer: "{{ secrets.api_token }}"}
      register: witnessed
    - name: An operator records the loss
      http:
        service: executor
        method: POST
        path: /audit/witness/reset
        bearer: "{{ secrets.executor_token }}"
        headers: {X-Approval-Secret: "{{ secrets.approval_secret }}"}
        json: "{{ witnessed.json | combine({'approver': 'lab-harness', 'reason': 'Restored from a backup'}) }}"
      expect: {status: 200}
    - import_tasks: ../tasks/export.yaml
      vars: {shows: {audit: {status: valid, length: 9}}}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable, restore]}

- name: A running executor notices that its folder was restored from a backup
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - file: {service: executor, src: ., path: ../backup}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: deny, gives: denied}
    - file: {service: executor, src: ../backup}
    - import_tasks: ../tasks/ledger-is-refused.yaml
      vars: {because: known to reach record 3}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}
