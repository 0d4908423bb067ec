# Approves `action`.
- name: It is approved
  http:
    service: executor
    method: POST
    path: /actions/{{ action.json.action_id }}/approve
    bearer: "{{ secrets.executor_token }}"
    headers: {X-Approval-Secret: "{{ secrets.approval_secret }}"}
    json: {proposal_sha256: "{{ action.json.proposal_sha256 }}", approver: lab-harness}
  register: approval
  expect:
    status: 200
    json: {status: approved}
