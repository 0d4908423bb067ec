# The agent proposes to disable `account`, by default the target. The reply is also left in `action`.
- import_tasks: call.yaml
  vars:
    tool: response_propose_action
    arguments:
      action: disable_account
      target: "{{ account | default('compromised-lab') }}"
      reason: Its credentials were seen in a paste
      run_id: "{{ run_id }}"
      model_mode: deterministic
- set_fact: {action: "{{ result }}"}
