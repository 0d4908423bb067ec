# Approves `action`, and leaves what the Deployment then looks like in `marks_at_approval`.
- import_tasks: operator.yaml
  vars: {verb: approve, body: {proposal_sha256: "{{ action.json.proposal_sha256 }}"}}
- import_tasks: observe.yaml
- set_fact: {marks_at_approval: "{{ marks }}"}
