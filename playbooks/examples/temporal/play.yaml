# The bug: an activity charges again after a lost gRPC reply.   cyberlab explore examples/temporal
# The fix: an idempotency key.                                  cyberlab explore examples/temporal -e fixed=true
- name: A checkout charges exactly once
  lab:
    name: temporal
    vars: {fixed: false}
    services:
      temporal:
        command: [temporal, server, start-dev, --headless, --ip=127.0.0.1, "--port={{ port }}", --db-filename=temporal.db]
        ready: [temporal, operator, namespace, describe, --namespace=default, "--address=127.0.0.1:{{ port }}"]
      ledger:
        command: [python, "{{ lab_dir }}/ledger.py"]
        env: {PORT: "{{ port }}"}
        ready: tcp
      worker:
        after: temporal
        command: [python, "{{ lab_dir }}/checkout.py", work]
        env:
          TEMPORAL: "127.0.0.1:{{ link('temporal').port }}"
          LEDGER: "127.0.0.1:{{ link('ledger').port }}"
          FIXED: "{{ 'yes' if fixed | bool else 'no' }}"
  tasks:
    - &order
      name: Start a checkout
      command:
        argv: [python, "{{ lab_dir }}/checkout.py", order, order-1]
        env: {TEMPORAL: "127.0.0.1:{{ links['client->temporal'].port }}"}
      register: ordered
      expect: {rc: 0}
  settle:
    timeout: 30
    until:
      - name: The checkout is complete
        when: ordered.rc == 0
        command:
          argv: [temporal, workflow, result, --workflow-id=order-1, "--address=127.0.0.1:{{ services.temporal.port }}"]
          timeout: 2
        expect: {rc: 0}
  recover:
    - {<<: *order, name: Start it again, when: ordered.rc != 0}
  invariants:
    - name: The ledger has one charge
      sql: {service: ledger, db: ledger.db, query: SELECT count(*) AS charges FROM charges}
      expect: {rows: [{charges: 1}]}
