# The shop of examples/celery as the first release could run it: no presets, and links for HTTP alone.
- name: An accepted order is charged exactly once
  lab:
    services:
      bank: {command: ["{{ bin }}/python", "{{ examples }}/bank.py"], env: {PORT: "{{ port }}"}, ready: tcp}
      db:
        init: [sh, "{{ lab_dir }}/postgres.sh", init]
        command: [sh, "{{ lab_dir }}/postgres.sh", serve, "{{ port }}"]
        ready: [sh, "{{ lab_dir }}/postgres.sh", ready, "{{ port }}"]
      broker:
        command: [redis-server, --port, "{{ port }}", --appendonly, "yes", --appendfsync, always]
        ready: tcp
      api:
        after: [db, broker]
        command: ["{{ bin }}/gunicorn", --bind, "127.0.0.1:{{ port }}", "shop:api"]
        env: &env
          PYTHONPATH: "{{ examples }}/celery"
          DATABASE_URL: postgresql://postgres@127.0.0.1:{{ services.db.port }}/postgres
          BROKER_URL: redis://127.0.0.1:{{ services.broker.port }}/0
          FIXED: "yes"
        ready: /health
      worker:
        after: [db, broker]
        command: ["{{ bin }}/celery", --app, "shop:queue", worker, --concurrency=1, --without-mingle]
        env: {<<: *env, BANK_URL: "{{ link('bank') }}"}
    setup:
      - command:
          - sh
          - "{{ lab_dir }}/postgres.sh"
          - query
          - "{{ services.db.port }}"
          - CREATE TABLE orders (id text PRIMARY KEY, state text DEFAULT 'new', due timestamptz DEFAULT now() + '1 s')
  explore: {links: [client->api, worker->bank]}
  tasks:
    - &order
      http: {service: api, method: POST, path: /orders, json: {id: order-1}}
      register: placed
      expect: {status: 202}
  settle:
    until:
      - command: [sh, "{{ lab_dir }}/postgres.sh", query, "{{ services.db.port }}", "SELECT id FROM orders WHERE state = 'new'"]
        expect: {stdout: ""}
  recover:
    - {<<: *order, when: placed.status != 202}
  invariants:
    - sql: {service: bank, db: bank.db, query: SELECT count(*) AS charges FROM charges}
      expect: {rows: [{charges: 1}]}
