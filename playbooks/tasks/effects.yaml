# Checks what really happened, without asking the executor.
#   sent:    how many writes the executor sent
#   applied: the changes that the identity service made, in order
- name: "Writes that the executor sent: {{ sent }}"
  assert:
    that: exchanges("executor->identity", method="POST", path="/operations/*") | length == sent

- name: "Changes at the identity service: {{ applied | join(', ') or 'none' }}"
  sql:
    service: identity
    db: identity.db
    query: |
      SELECT json_extract(receipt, '$.request.operation') AS change
      FROM operations WHERE outcome = 'applied' ORDER BY rowid
  expect:
    that: response.rows | map(attribute="change") == applied

- name: "{{ 'Only the target' if applied[-1:] == ['disable'] else 'Nobody' }} is locked out"
  sql: {service: identity, db: identity.db, query: SELECT name FROM accounts WHERE disabled}
  expect:
    rows: "{{ [{'name': 'compromised-lab'}] if applied[-1:] == ['disable'] else [] }}"
