# Sends `alerts`, waits until they are forwarded, and sets `incident_id` to that of the first.
- import_tasks: send.yaml
- set_fact: {incident_id: "{{ intake.json.alerts[0].incident_id }}"}
- import_tasks: forwarded.yaml
