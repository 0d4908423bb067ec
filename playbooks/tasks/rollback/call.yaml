# Calls the gateway's rollback tool `tool` for the incident, with any further `arguments`, and registers `reply`.
- name: Call {{ tool }}
  http:
    service: gateway
    method: POST
    path: /tools/guardian/{{ tool }}
    bearer: "{{ secrets.api_token }}"
    json: "{{ {'incident_id': incident_id} | combine(arguments | default({})) }}"
    timeout: 120
  register: reply
