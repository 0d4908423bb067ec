# Proposes to disable the target, and registers the reply as `action`. `key` and `run` are optional.
- name: Disabling the target is proposed
  http:
    service: executor
    method: POST
    path: /actions/propose
    bearer: "{{ secrets.executor_token }}"
    json:
      incident_id: "{{ incident_id }}"
      run_id: "{{ run | default(run_id) }}"
      action: disable_account
      target: compromised-lab
      reason: Its credentials were seen in a paste
      idempotency_key: "{{ key | default('disable-1') }}"
      model_mode: deterministic
  register: action
  expect:
    status: 200
    json: {status: pending_approval}
