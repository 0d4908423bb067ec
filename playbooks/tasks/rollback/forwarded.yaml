# Waits until the bridge has forwarded everything, and leaves the gateway's list in `incidents`, newest first.
- name: Wait until the bridge has caught up
  http: {service: bridge, path: /status, bearer: "{{ secrets.alert_token }}"}
  until: response.json.caught_up
  delay: 0.02
  retries: 3000
- name: List the incidents
  http: {service: gateway, path: /incidents, bearer: "{{ secrets.api_token }}"}
  register: page
- set_fact: {incidents: "{{ page.json.incidents }}"}
