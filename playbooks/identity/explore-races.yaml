# For `cyberlab explore`: two clients and an operator act on one approved action at once, in every order.
- name: No order of two executes and a denial makes an account action unsafe
  lab: identity
  explore: {links: [client->executor, executor->identity], faults: [reorder]}
  pre_tasks:
    - import_tasks: ../tasks/approved-disable.yaml
  tasks:
    - parallel:
        - name: Ask to {{ item }}
          loop: [execute, execute, deny]
          http:
            service: executor
            method: POST
            path: /actions/{{ action.json.action_id }}/{{ item }}
            bearer: "{{ secrets.executor_token }}"
            headers: {X-Approval-Secret: "{{ secrets.approval_secret if item == 'deny' else none }}"}
            json: {}
          expect: {status: [200, 409]}
  invariants:
    - set_fact:
        is_denied: "{{ exchanges('client->executor', path='/actions/*/deny', status=200) != [] }}"
    - name: A denial that was accepted stops the write; otherwise there is exactly one write
      import_tasks: ../tasks/effects.yaml
      vars: {sent: "{{ 0 if is_denied else 1 }}", applied: "{{ [] if is_denied else ['disable'] }}"}
