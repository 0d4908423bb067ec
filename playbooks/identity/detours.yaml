# The decoy accepts the same tokens as the identity service, so a request that was diverted to it would succeed.
- name: Redirects are not followed
  lab: identity-with-decoy
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        link: executor->identity
        match: {method: POST, path: /operations/*}
        do: respond
        status: 307
        headers: {Location: "{{ links['executor->decoy'] }}/operations/{{ action.json.action_id }}-1"}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: execution_unknown}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: cancel, gives: cancelled}

    - import_tasks: ../tasks/disabled.yaml
      vars: {key: disable-2}
    - fault:
        link: gateway->identity
        do: respond
        status: 302
        headers: {Location: "{{ links['gateway->decoy'] }}/access?nonce=x"}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: missing_probe}
  invariants:
    - &decoy_is_unused
      name: Nothing reached the decoy
      assert:
        that: exchanges("executor->decoy") + exchanges("gateway->decoy") == []
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable]}

- name: Proxy variables are ignored
  lab: identity-with-decoy
  tasks:
    - service:
        name: "{{ item }}"
        state: restarted
        env:
          http_proxy: "{{ link('decoy') }}"
          HTTP_PROXY: "{{ link('decoy') }}"
          ALL_PROXY: "{{ link('decoy') }}"
      loop: [executor, gateway]
    - import_tasks: ../tasks/disabled.yaml
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
  invariants:
    - *decoy_is_unused
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}
