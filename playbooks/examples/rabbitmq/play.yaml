# The bug: a consumer charges again after its acknowledgement is lost.   cyberlab explore examples/rabbitmq
# The fix: an Idempotency-Key.                                           cyberlab explore examples/rabbitmq -e fixed=true
- name: A published order is charged exactly once
  lab:
    name: rabbitmq
    extends: ../bank.yaml
    services:
      broker: {use: rabbitmq}
      consumer:
        after: broker
        command: [python, "{{ lab_dir }}/billing.py", consume]
        env:
          BROKER_URL: "{{ link('broker') }}"
          BANK_URL: "{{ link('bank') }}"
          FIXED: "{{ 'yes' if fixed | bool else 'no' }}"
  tasks:
    - &publish
      name: Publish an order
      command:
        argv: [python, "{{ lab_dir }}/billing.py", publish, order-1]
        env: {BROKER_URL: "{{ links['client->broker'] }}"}
      register: published
      expect: {rc: 0}
  settle:
    until: >-
      published.rc != 0 or exchanges("consumer->broker", operation="basic.ack", delivered=true) != []
  recover:
    - {<<: *publish, name: Publish it again, when: published.rc != 0}
  invariants:
    - name: The bank charged once
      sql: {service: bank, db: bank.db, query: SELECT count(*) AS charges FROM charges}
      expect: {rows: [{charges: 1}]}
