- name: A rollback that lands during verification leaves nothing verified
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - fault:
        id: control-probe
        link: gateway->identity
        nth: 2
        do: hold
    - parallel:
        - import_tasks: ../tasks/verify.yaml
          vars: {verdict: inconclusive, reason: action_changed}
        - block:
            - fault: {wait: control-probe}
            - import_tasks: ../tasks/ask.yaml
              vars: {to: rollback, gives: rolled_back}
            - fault: {release: control-probe}
    - name: The probes alone would have passed
      assert:
        that: evidence.json.source.probes | map(attribute="status") == [403, 200]
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable, restore]}

- name: A verification from before a rollback does not carry over
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: drop_request
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rollback_unknown}
    - import_tasks: ../tasks/export.yaml
      vars: {shows: {actions: [{verification_status: not_applicable}]}}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, body: {attempt: 2}, gives: executed}
    - import_tasks: ../tasks/export.yaml
      vars: {shows: {actions: [{verification_status: pending}]}}
