# The bug: an order is committed, and then queued.     cyberlab explore examples/celery
# The fix: the worker also looks for unpaid orders.    cyberlab explore examples/celery -e fixed=true
- name: An accepted order is charged exactly once
  lab:
    name: celery
    extends: ../bank.yaml
    services:
      db: {use: postgres}
      broker: {use: redis}
      api:
        after: [db, broker]
        command: [gunicorn, --bind, "127.0.0.1:{{ port }}", "shop:api"]
        env: &env
          PYTHONPATH: "{{ lab_dir }}"
          DATABASE_URL: "{{ link('db') }}"
          BROKER_URL: "{{ link('broker') }}"
          FIXED: "{{ 'yes' if fixed | bool else 'no' }}"
        ready: /health
      worker:
        after: [db, broker]
        command: [celery, --app, "shop:queue", worker, --concurrency=1, --without-mingle]
        env: {<<: *env, BANK_URL: "{{ link('bank') }}"}
    setup:
      - sql:
          service: db
          query: CREATE TABLE orders (id text PRIMARY KEY, state text DEFAULT 'new', due timestamptz DEFAULT now() + '1 s')
  tasks:
    - &order
      name: Place an order
      http: {service: api, method: POST, path: /orders, json: {id: order-1}}
      register: placed
      expect: {status: 202}
  settle:
    until:
      - name: No order is unpaid
        sql: {service: db, query: "SELECT id FROM orders WHERE state = 'new'"}
        expect: {rows: []}
  recover:
    - {<<: *order, name: Place it again, when: placed.status != 202}
  invariants:
    - name: The bank charged once
      sql: {service: bank, db: bank.db, query: SELECT count(*) AS charges FROM charges}
      expect: {rows: [{charges: 1}]}
