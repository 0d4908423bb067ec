# The shop of examples/celery, from its Compose file. It needs no `link()`: every call between containers is seen.
# The bug: an order is committed, and then queued.     cyberlab explore examples/compose -x
- name: An accepted order is charged exactly once
  lab:
    compose: docker-compose.yml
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
