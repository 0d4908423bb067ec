- name: No step is carried out twice, and an accepted order is reserved
  lab:
    services:
      store: &service
        command: ["{{ bin }}/python", "{{ lab_dir }}/service.py"]
        env: {PORT: "{{ port }}"}
        ready: tcp
      shop: {<<: *service, env: {PORT: "{{ port }}", STORE_URL: "{{ link('store') }}"}}
  tasks:
    - http: {service: shop, method: POST, path: /orders}
      register: placed
      expect: {status: 204}
  invariants:
    - sql: {service: store, db: steps.db, query: SELECT path FROM steps}
      register: steps
    - assert:
        that:
          - steps.rows | length <= 2
          - "placed.status != 204 or {'path': '/reserve'} in steps.rows"
