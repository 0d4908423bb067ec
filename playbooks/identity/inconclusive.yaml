# The target is locked out in all of these plays. Whenever the gateway cannot prove that, it says inconclusive, and why.
- name: Verification is inconclusive whenever a read or a probe fails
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
    - name: Verification also needs its second read of the action
      import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: audit_unavailable}

    - fault: {link: gateway->identity, do: drop_response}
    - name: A probe without a reply does not show that the target is locked out
      import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: missing_probe}
    - fault: {link: gateway->identity, do: respond, status: 403, body: Forbidden}
    - name: A 403 without the identity service's JSON does not show it either
      import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: missing_probe}
    - fault: {link: gateway->identity, do: drop_request, nth: 2}
    - name: Verification also needs the probe of the control account
      import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: missing_probe}

    - name: Without faults, the action is verified
      import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}

- name: An unknown token is not mistaken for a locked account
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - service:
        name: gateway
        state: restarted
        env: {CYBERGUARD_LAB_TARGET_TOKEN: a-token-that-was-never-issued-to-anyone}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: bad_account_token}

- name: A locked account in another environment does not verify the action
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - sql: {service: identity, db: identity.db, query: UPDATE environment SET id = 'env-other'}
    - service: {name: identity, state: restarted}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: environment_changed}
