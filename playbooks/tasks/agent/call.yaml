# The agent calls `tool` over MCP, for the incident and with any further `arguments`. What it gets is `reply`,
# with `refused` set if the result is marked as an error.
- name: The agent calls {{ tool }}
  http:
    service: agent
    method: POST
    path: /tools/{{ tool }}
    bearer: "{{ secrets.script_token }}"
    json: "{{ {'incident_id': incident_id} | combine(arguments | default({})) }}"
    timeout: 120
  register: result
- set_fact: {reply: "{{ result.json }}"}
