# Creates or updates the Deployment with `revision` and `replicas`, and waits for the rollout.
- name: Deploy the {{ revision }} revision
  vars: {cause: "{{ change_causes.get(revision) }}"}
  http:
    service: apiserver
    method: PATCH
    path: "{{ deployments }}/payments"
    query: {fieldManager: pipeline, force: "true"}
    headers: {Content-Type: application/apply-patch+yaml}
    bearer: "{{ secrets.kube_admin_token }}"
    json:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: payments
        annotations: "{{ {'kubernetes.io/change-cause': cause} if cause else {} }}"
      spec:
        replicas: "{{ replicas }}"
        selector: {matchLabels: {app: payments}}
        template:
          metadata: {labels: {app: payments}}
          spec:
            nodeName: lab-node
            containers:
              - name: payments
                image: payments:{{ revision }}
                env:
                  - {name: FEE_PERCENT, value: "{{ revisions[revision].FEE_PERCENT }}"}
                  - {name: METRICS, value: "{{ revisions[revision].METRICS | default('on') }}"}
  until: response.status in [200, 201]
  retries: 0
- import_tasks: rolled-out.yaml
