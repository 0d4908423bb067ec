# Checks that the executor reports its ledger as invalid, for a reason that contains `because`, and that it neither
# executes an action nor gives the records to the gateway.
- name: The ledger is invalid, because {{ because }}
  http: {service: executor, path: /audit/verify, bearer: "{{ secrets.audit_reader_token }}"}
  expect:
    json: {valid: false}
    that: because in response.json.reason
- import_tasks: ask.yaml
  vars: {to: execute, gives: ledger_invalid}
- import_tasks: verify.yaml
  vars: {verdict: inconclusive, reason: audit_invalid}
- name: The export gives no action states
  import_tasks: export.yaml
  vars:
    shows: {audit: {status: invalid}, audit_assurance: none, actions: [], events: []}
