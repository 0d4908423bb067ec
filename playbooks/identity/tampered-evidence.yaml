# The gateway saw the target locked out, and then saw it regain access. Someone tampers with the gateway's evidence,
# so that the first result would count again.
- name: Deleting the newest observation does not revive an older one
  lab: identity
  pre_tasks: &verified_then_failed
    - import_tasks: ../tasks/disabled.yaml
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
    - sql: {service: identity, db: identity.db, query: UPDATE accounts SET disabled = 0}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: failed, reason: target_has_access}
  tasks:
    - service: {name: gateway, state: killed}
    - sql:
        service: gateway
        db: evidence.db
        query: DELETE FROM records WHERE sequence = (SELECT max(sequence) FROM records)
      expect: {changed: 1}
    - service: {name: gateway, state: started}
  invariants: &nothing_is_verified
    - name: The export says that the evidence is damaged, and verifies nothing
      import_tasks: ../tasks/export.yaml
      vars:
        shows:
          evidence_chain: {status: invalid}
          evidence: []
          actions: [{status: executed, verification: {status: inconclusive, reason: evidence_invalid}}]

- name: Editing the newest observation does not revive an older one
  lab: identity
  pre_tasks: *verified_then_failed
  tasks:
    - sql:
        service: gateway
        db: evidence.db
        query: UPDATE records SET body = replace(body, '"failed"', '"verified"') WHERE body LIKE '%"failed"%'
      expect: {changed: 1}
  invariants: *nothing_is_verified
