# Counts what really happened, without asking the executor: the writes it `sent`, and the changes `applied`.
- name: "Writes on the wire: {{ sent }}"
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

- name: "{{ 'The target alone' if applied[-1:] == ['disable'] else 'Nobody' }} is locked out"
  sql: {service: identity, db: identity.db, query: SELECT name FROM accounts WHERE disabled}
  expect:
    rows: "{{ [{'name': 'compromised-lab'}] if applied[-1:] == ['disable'] else [] }}"
