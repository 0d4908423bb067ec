# Every probe and every read of the ledger carries a fresh nonce, so an old reply cannot be mistaken for a new one.
- name: A replayed probe reply is not believed
  lab: identity
  vars:
    as_target: {headers: {Authorization: "Bearer {{ secrets.target_token }}"}}
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
    - name: The target regains access
      sql: {service: identity, db: identity.db, query: UPDATE accounts SET disabled = 0}
    - fault:
        link: gateway->identity
        match: "{{ as_target }}"
        do: replay_response
        of: "{{ as_target }}"
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: inconclusive, reason: wrong_nonce}

- name: A replayed snapshot of the ledger is not believed
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, gives: rolled_back}
    - fault:
        link: gateway->executor
        do: replay_response
    - import_tasks: ../tasks/export.yaml
      vars: {shows: {audit: {status: unavailable}, actions: []}}
