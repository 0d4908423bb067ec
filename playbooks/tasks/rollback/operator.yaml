# Sends the operator's request `verb` (such as approve) for `action`, with any further `body`. The reply is `ruling`.
- name: The operator asks to {{ verb }}
  http:
    service: executor
    method: POST
    path: /actions/{{ action.json.action_id }}/{{ verb }}
    bearer: "{{ secrets.executor_token }}"
    headers: {X-Approval-Secret: "{{ secrets.approval_secret }}"}
    json: "{{ {'approver': 'lab-harness'} | combine(body | default({})) }}"
  register: ruling
