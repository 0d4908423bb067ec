# The agent queries, inspects and proposes. The last reply is also left in `action`.
- import_tasks: call.yaml
  loop:
    - [guardian_query_prometheus, {run_id: "{{ run_id }}"}]
    - [guardian_inspect_metric_snapshot, {}]
    - [guardian_propose_remediation, {reason: Payments fail since the last release, model_mode: deterministic}]
  vars: {tool: "{{ item[0] }}", arguments: "{{ item[1] }}"}
- set_fact: {action: "{{ result }}"}
