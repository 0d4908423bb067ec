# The agent reads the incident, which is left in `incident`. `reply` stays as it was.
- name: The agent reads the incident
  http:
    service: agent
    method: POST
    path: /tools/incidents_show
    bearer: "{{ secrets.script_token }}"
    json: {incident_id: "{{ incident_id }}"}
  register: result
- set_fact: {incident: "{{ result.json }}"}
