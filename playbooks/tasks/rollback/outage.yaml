# Leaves a new Deployment failing its payments, after deploying each revision of `history`.
- name: Delete any earlier Deployment
  http: &admin
    service: apiserver
    method: DELETE
    path: "{{ deployments }}/payments"
    bearer: "{{ secrets.kube_admin_token }}"
- name: Wait until its {{ item | regex_replace('.*/') }} are gone
  loop: [/apis/apps/v1/namespaces/shop/replicasets, /api/v1/namespaces/shop/pods]
  http: {<<: *admin, method: GET, path: "{{ item }}"}
  until: response.json.items == []
  retries: 600

- import_tasks: ship.yaml
  loop: "{{ history[:-1] }}"
  loop_control: {loop_var: revision}
  vars: {replicas: 0}     # they are history, and need no Pods
- import_tasks: ship.yaml
  vars: {revision: "{{ history[-1] }}"}

- import_tasks: failing.yaml
- name: Count writes from here
  file: {service: apiserver, path: audit.log, state: truncated}
