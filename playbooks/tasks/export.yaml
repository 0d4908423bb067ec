# Downloads the export of this run, or of `run`, and expects it to match `shows`.
- name: The export shows {{ shows }}
  http:
    service: gateway
    path: /incidents/{{ incident_id }}/runs/{{ run | default(run_id) }}
    bearer: "{{ secrets.api_token }}"
  register: export
  expect:
    status: 200
    json: "{{ shows }}"
