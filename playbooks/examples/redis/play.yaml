# The bug: a Redis client sends INCR again after a lost reply.   cyberlab explore examples/redis
# The fix: a script that credits each order once.                cyberlab explore examples/redis -e fixed=true
- name: An order earns at most one credit
  lab:
    name: redis
    vars: {fixed: false}
    services:
      store: {use: redis}
  tasks:
    - name: Credit the order
      command:
        argv: [python, "{{ lab_dir }}/credits.py", order-1]
        env: {REDIS_URL: "{{ links['client->store'] }}", FIXED: "{{ 'yes' if fixed | bool else 'no' }}"}
      expect: {rc: 0}
  invariants:
    - name: The account has one credit or none
      command: [redis-cli, -u, "{{ services.store.url }}", GET, credits]
      expect: {rc: 0, that: 'response.stdout in ["", "1"]'}
