# Every credential is tried on every route. A route accepts its own role's credential, and refuses all others.
- name: Each credential opens its own routes and no other
  lab: identity
  vars:
    routes:
      - {service: identity, route: GET /access, open_to: [target_token, control_token]}
      - {service: identity, route: POST /operations/x, open_to: [admin_token]}
      - {service: identity, route: GET /operations/x, open_to: [admin_token]}
      - {service: identity, route: POST /operations/x/fence, open_to: [admin_token]}
      - {service: executor, route: POST /actions/propose, open_to: [executor_token]}
      - {service: executor, route: GET /actions, open_to: [executor_token]}
      - {service: executor, route: GET /actions/x, open_to: [executor_token]}
      - {service: executor, route: POST /actions/x/execute, open_to: [executor_token]}
      - {service: executor, route: POST /actions/x/reconcile, open_to: [executor_token]}
      - {service: executor, route: GET /audit/verify, open_to: [executor_token, audit_reader_token]}
      - {service: executor, route: GET /audit/records, open_to: [audit_reader_token]}
      - {service: executor, route: GET /audit/incidents, open_to: [audit_reader_token]}
      - {service: executor, route: GET /audit/incidents/x/events, open_to: [audit_reader_token]}
      - {service: gateway, route: GET /tools, open_to: [api_token]}
      - {service: gateway, route: POST /tools/recovery/metrics, open_to: [api_token]}
      - {service: gateway, route: GET /incidents, open_to: [api_token]}
      - {service: gateway, route: GET /incidents/x, open_to: [api_token]}
      - {service: gateway, route: GET /incidents/x/runs/x, open_to: [api_token]}
      - {service: gateway, route: GET /audit/witness, open_to: [api_token]}
    operator_paths:
      - /actions/x/approve
      - /actions/x/deny
      - /actions/x/cancel
      - /actions/x/resolve
      - /actions/x/rollback
      - /audit/witness/reset
    roles: "{{ secrets | list + ['nothing'] }}"
  tasks:
    - loop: "{{ routes }}"
      block:
        - name: Try {{ role }}
          http:
            service: "{{ item.service }}"
            method: "{{ item.route.split()[0] }}"
            path: "{{ item.route.split()[1] }}"
            bearer: "{{ secrets.get(role) }}"
          loop: "{{ roles }}"
          loop_control: {loop_var: role}
          register: tries
        - name: "{{ item.route }} on {{ item.service }} admits only {{ item.open_to | join(' and ') }}"
          assert:
            that: tries.results | rejectattr("status", "==", 401) | map(attribute="role") == item.open_to

    - loop: "{{ operator_paths }}"
      block:
        - name: Try {{ role }} as the token
          http:
            service: executor
            method: POST
            path: "{{ item }}"
            bearer: "{{ secrets.get(role) }}"
            headers: {X-Approval-Secret: "{{ secrets.approval_secret }}"}
          loop: "{{ roles }}"
          loop_control: {loop_var: role}
          register: as_token
        - name: Try {{ role }} as the approval secret
          http:
            service: executor
            method: POST
            path: "{{ item }}"
            bearer: "{{ secrets.executor_token }}"
            headers: {X-Approval-Secret: "{{ secrets.get(role) }}"}
          loop: "{{ roles }}"
          loop_control: {loop_var: role}
          register: as_secret
        - name: POST {{ item }} needs the executor's token and the approval secret
          assert:
            that:
              - as_token.results | rejectattr("status", "==", 401) | map(attribute="role") == ["executor_token"]
              - as_secret.results | rejectattr("status", "==", 403) | map(attribute="role") == ["approval_secret"]
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 0, applied: []}

- name: A service refuses to start with a secret of another role
  lab: identity
  tasks:
    - name: The gateway exits when it is given the approval secret
      service:
        name: gateway
        state: restarted
        env: {CYBERGUARD_APPROVAL_SECRET: "{{ secrets.approval_secret }}"}
      expect:
        running: false
        that: "'is a secret of another role' in response.log"
    - service: {name: gateway, state: started, env: {CYBERGUARD_APPROVAL_SECRET: null}}
