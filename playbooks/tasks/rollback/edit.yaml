# Someone else merges `spec` into the Deployment's.
- name: Set {{ spec | to_json }} on the Deployment
  http:
    service: apiserver
    method: PATCH
    path: "{{ deployments }}/payments"
    headers: {Content-Type: application/merge-patch+json}
    bearer: "{{ secrets.kube_admin_token }}"
    json: {spec: "{{ spec }}"}
  until: response.status == 200
  retries: 0
