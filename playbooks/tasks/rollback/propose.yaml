# Queries, inspects and proposes, as an agent would, and leaves the last reply in `action`.
- import_tasks: call.yaml
  loop:
    - [query_prometheus, {run_id: "{{ run_id }}"}]
    - [inspect_metric_snapshot, {}]
    - [propose_remediation, {reason: Payments fail since the last release, model_mode: deterministic}]
  vars: {tool: "{{ item[0] }}", arguments: "{{ item[1] }}"}
- set_fact: {action: "{{ reply }}"}
