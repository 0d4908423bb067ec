# Reads the Deployment, the audit log and the incident.
# `marks` holds the fields that show whether the Deployment has changed. From the API server's audit log, `patches`
# is the status of each write request, and `writes` is how many of them succeeded.
- name: Read the Deployment
  http: {service: apiserver, path: "{{ deployments }}/payments", bearer: "{{ secrets.kube_admin_token }}"}
  register: live
- name: Read the audit log
  file: {service: apiserver, path: audit.log}
  register: audit
- name: Read the incident
  http: {service: gateway, path: "/incidents/{{ incident_id }}", bearer: "{{ secrets.api_token }}"}
  register: shown
- name: Set the facts that checks compare
  vars:
    statuses: "{{ audit.text.splitlines() | map('from_json') | map(attribute='responseStatus.code') }}"
  set_fact:
    incident: "{{ shown.json }}"
    image: "{{ live.json.spec.template.spec.containers[0].image }}"
    marks:
      generation: "{{ live.json.metadata.generation }}"
      template: "{{ live.json.spec.template | digest }}"
      annotations: "{{ live.json.metadata.annotations | omit('deployment.kubernetes.io/revision') }}"
    patches: "{{ statuses }}"
    writes: "{{ statuses | select('lt', 300) | length }}"
