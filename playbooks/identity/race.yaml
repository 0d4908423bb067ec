# Each execute request reads the target before it writes. All sixteen are held at that read, so each has already
# seen the action approved, and then they are released together.
- name: Sixteen concurrent execute requests cause one write
  lab: identity
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - fault:
        id: reads
        link: executor->identity
        match: {path: /health}
        do: hold
        times: 16
    - parallel:
        - name: Execute is accepted
          http:
            service: executor
            method: POST
            path: /actions/{{ action.json.action_id }}/execute
            bearer: "{{ secrets.executor_token }}"
          loop: "{{ range(16) }}"
          expect:
            status: 200
            that: response.json.status in ["execution_dispatched", "executed"]
        - block:
            - fault: {wait: reads}
            - fault: {release: reads}
  invariants:
    - name: The last began before the first had ended
      vars:
        executes: "{{ exchanges('client->executor', path='/actions/*/execute') }}"
      assert:
        that:
          - executes | length == 16
          - executes | map(attribute="at") | max < executes | map(attribute="ended") | min
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}
