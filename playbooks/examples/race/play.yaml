# The bug: two deposits both read the balance, then both write it.   cyberlab explore examples/race
# The fix: SELECT ... FOR UPDATE.                                    cyberlab explore examples/race -e fixed=true
- name: No deposit is lost
  lab:
    name: race
    vars: {fixed: false}
    services:
      db: {use: postgres}
      api:
        after: db
        command: [flask, --app, "{{ lab_dir }}/wallet.py", run, --port, "{{ port }}"]
        env: {DATABASE_URL: "{{ link('db') }}", FIXED: "{{ 'yes' if fixed | bool else 'no' }}"}
        ready: tcp
    setup:
      - sql: {service: db, query: CREATE TABLE wallet AS SELECT 0 AS balance}
  explore: {faults: [reorder]}
  tasks:
    - parallel:
        - {http: {service: api, method: POST, path: /deposits/10}, expect: {status: 200}}
        - {http: {service: api, method: POST, path: /deposits/5}, expect: {status: 200}}
  invariants:
    - name: The balance includes both deposits
      sql: {service: db, query: SELECT balance FROM wallet}
      expect: {rows: [{balance: 15}]}
