# The agent asks for `action` to be executed.
- import_tasks: call.yaml
  vars: {tool: response_execute_action, arguments: {action_id: "{{ action.json.action_id }}"}}
