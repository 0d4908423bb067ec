# Waits until the Deployment has all of its Pods and no others, and leaves their names in `pods`.
- name: Wait for the rollout
  http: &admin
    service: apiserver
    path: "{{ deployments }}/payments"
    bearer: "{{ secrets.kube_admin_token }}"
  register: rollout
  until:
    - rollout.json.status.observedGeneration | default(0) == rollout.json.metadata.generation
    - rollout.json.status.replicas | default(0) == rollout.json.spec.replicas
    - rollout.json.status.updatedReplicas | default(0) == rollout.json.spec.replicas
    - rollout.json.status.availableReplicas | default(0) == rollout.json.spec.replicas
  delay: 0.1
  retries: 600
- name: Wait until older Pods are gone
  http: {<<: *admin, path: /api/v1/namespaces/shop/pods}
  register: listed
  until: listed.json.items | length == rollout.json.spec.replicas
  retries: 600
- set_fact: {pods: "{{ listed.json.items | map(attribute='metadata.name') | sort }}"}
