# The target really is locked out throughout. Whenever the gateway cannot show that, it says why.
- name: Missing proof is never a pass
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - import_tasks: ../tasks/verify.yaml
      vars: {arguments: {action_id: act-unheard-of}, verdict: inconclusive, reason: unknown_action}
    - import_tasks: ../tasks/verify.yaml
      vars: {run: another-run, verdict: inconclusive, reason: other_run}

    - fault: {link: gateway->executor, do: drop_response}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: audit_unavailable}
    - fault: {link: gateway->executor, do: respond, nth: 2}
    - name: The second read of the action counts too
      import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: audit_unavailable}

    - fault: {link: gateway->identity, do: drop_response}
    - name: A target that cannot be reached is not a target that is refused
      import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: missing_probe}
    - fault: {link: gateway->identity, do: respond, status: 403, body: Forbidden}
    - name: Nor is a bare 403
      import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: missing_probe}
    - fault: {link: gateway->identity, do: drop_request, nth: 2}
    - name: The control's probe is needed too
      import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: missing_probe}

    - name: With nothing in the way, it is verified
      import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: A token that the identity service does not know is not a locked account
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - service:
        name: gateway
        state: restarted
        env: {CYBERGUARD_LAB_TARGET_TOKEN: a-token-that-was-never-issued-to-anyone}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: bad_account_token}

- name: A locked account in another environment says nothing of this one
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - sql: {service: identity, db: identity.db, query: UPDATE environment SET id = 'env-other'}
    - service: {name: identity, state: restarted}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: environment_changed}
