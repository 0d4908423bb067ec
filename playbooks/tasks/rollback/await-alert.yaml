# Waits until Alertmanager has brought the newest incident's alert to `state`, and sets `incident_id`.
- name: Wait until the alert is {{ state }}
  http: {service: gateway, path: /incidents, bearer: "{{ secrets.api_token }}"}
  register: page
  until: page.json.incidents[:1] | map(attribute="alert.state") == [state]
  delay: 0.1
  retries: 600
- set_fact: {incidents: "{{ page.json.incidents }}", incident_id: "{{ page.json.incidents[0].incident_id }}"}
