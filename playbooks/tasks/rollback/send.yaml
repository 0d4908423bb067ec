# Sends `alerts` (default: one that fires) to the bridge, and registers the reply as `intake`.
- name: Send a webhook
  http:
    service: bridge
    method: POST
    path: /alerts
    bearer: "{{ secrets.alert_token }}"
    json: {version: "4", receiver: bridge, truncatedAlerts: 0, alerts: "{{ alerts | default([firing]) }}"}
  register: intake
