# Asks for `action` to be carried out, leaves the reply in `rollback`, and imports observe.yaml.
- import_tasks: call.yaml
  vars:
    tool: rollback_deployment
    arguments:
      idempotency_key: "{{ action.json.idempotency_key }}"
      target: "{{ target | default(action.json.target) }}"
- set_fact: {rollback: "{{ reply }}"}
- import_tasks: observe.yaml
