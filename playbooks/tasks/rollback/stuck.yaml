# Deploys the image `payments:{{ revision }}` so that no node runs it, and waits until its rollout has missed the deadline.
- import_tasks: edit.yaml
  vars:
    spec:
      progressDeadlineSeconds: 3
      template: {spec: {nodeName: "", containers: [{name: payments, image: "payments:{{ revision }}"}]}}
- name: Wait until that rollout has missed its deadline
  http: {service: apiserver, path: "{{ deployments }}/payments", bearer: "{{ secrets.kube_admin_token }}"}
  until:
    - response.json.status.observedGeneration == response.json.metadata.generation
    - "'ProgressDeadlineExceeded' in response.json.status.conditions | map(attribute='reason')"
  delay: 0.1
  retries: 600
