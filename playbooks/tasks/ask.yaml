# Sends the executor one request about `action`, with an optional `body`.
#   to:    execute, reconcile, approve, deny, cancel, resolve or rollback
#   gives: what to expect, which is the action's status, the refusal's code, or the reason why no reply came
- name: "{{ to | capitalize }} gives {{ gives }}"
  http:
    service: executor
    method: POST
    path: /actions/{{ action.json.action_id }}/{{ to }}
    bearer: "{{ secrets.executor_token }}"
    headers:
      X-Approval-Secret: "{{ none if to in ['execute', 'reconcile'] else secrets.approval_secret }}"
    json: "{{ body | default({}) }}"
  register: reply
  expect:
    that: (response.error or response.json.error | default(response.json.status)) == gives
