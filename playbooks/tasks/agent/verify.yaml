# The agent has `action` verified under `scenario`.
- import_tasks: call.yaml
  vars:
    tool: recovery_metrics
    arguments:
      scenario_id: "{{ scenario }}"
      run_id: "{{ run_id }}"
      arguments: {action_id: "{{ action.json.action_id }}"}
