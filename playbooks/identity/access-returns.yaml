# `verified` describes one moment, or one time window. Only the newest verification counts.
- name: A verification stops counting once the target is seen to have access again
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
    - sql: &enable
        service: identity
        db: identity.db
        query: UPDATE accounts SET disabled = 0 WHERE name = 'compromised-lab'
      expect: {changed: 1}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: failed, reason: target_has_access}
    - import_tasks: ../tasks/export.yaml
      vars: {shows: {actions: [{verification_status: failed}]}}

- name: A sustained verification fails if access returns within its window
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - name: A window in which the target stays locked out is verified
      import_tasks: ../tasks/verify.yaml
      vars: {arguments: {window_seconds: 0.1}, verdict: verified, reason: target_refused}
    - assert:
        that:
          - evidence.json.verification_scope == "sustained_lab_access"
          - evidence.json.source.probes | length > 2

    - fault:
        id: second-round
        link: gateway->identity
        nth: 3
        do: hold
    - parallel:
        - import_tasks: ../tasks/verify.yaml
          vars: {arguments: {window_seconds: 2}, verdict: failed, reason: target_has_access}
        - block:
            - fault: {wait: second-round}
            - sql: *enable
            - fault: {release: second-round}
    - name: The first round alone would have passed
      assert:
        that: evidence.json.source.probes | map(attribute="status") == [403, 200, 200, 200]

- name: A slow verification does not hide a newer failure
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - fault:
        id: after-probes
        link: gateway->executor
        nth: 2
        do: hold
    - parallel:
        - import_tasks: ../tasks/verify.yaml
          vars: {verdict: verified, reason: target_refused}
        - block:
            - fault: {wait: after-probes}
            - sql: *enable
            - import_tasks: ../tasks/verify.yaml
              vars: {verdict: failed, reason: target_has_access}
            - fault: {release: after-probes}
    - import_tasks: ../tasks/export.yaml
      vars: {shows: {actions: [{verification_status: failed}]}}
