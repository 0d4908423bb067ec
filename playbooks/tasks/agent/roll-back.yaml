# The agent asks for `action` to be carried out on `target`, by default the proposal's. Then observe.yaml runs.
- import_tasks: call.yaml
  vars:
    tool: guardian_rollback_deployment
    arguments:
      idempotency_key: "{{ action.json.idempotency_key }}"
      target: "{{ target | default(action.json.target) }}"
- import_tasks: ../rollback/observe.yaml
