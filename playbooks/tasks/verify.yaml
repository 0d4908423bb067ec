# Has the gateway verify `action`, and expects a `verdict` with its `reason`.
# `scenario`, `run` and further `arguments` are optional.
- name: Verification says {{ verdict }} ({{ reason }})
  http:
    service: gateway
    method: POST
    path: /tools/recovery/metrics
    bearer: "{{ secrets.api_token }}"
    json:
      incident_id: "{{ incident_id }}"
      run_id: "{{ run | default(run_id) }}"
      scenario_id: "{{ scenario | default('lab_identity') }}"
      arguments: "{{ {'action_id': action.json.action_id} | combine(arguments | default({})) }}"
  register: evidence
  expect:
    status: 200
    json: {verdict: "{{ verdict }}", reason: "{{ reason }}"}
