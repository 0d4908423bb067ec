# Gives each service the least Kubernetes permissions that it needs: the executor may patch one Deployment, and the gateway may only read.
- name: Create the namespace {{ item }}
  loop: [shop, bank]
  http: &create
    service: apiserver
    method: POST
    path: /api/v1/namespaces
    bearer: "{{ secrets.kube_admin_token }}"
    json: {metadata: {name: "{{ item }}"}}
  until: response.status == 201
  retries: 0

- loop:
    - name: executor
      rules:
        - {apiGroups: [apps], resources: [deployments], resourceNames: [payments], verbs: [get, patch]}
        - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
    - name: gateway
      rules:
        - {apiGroups: [apps], resources: [deployments], resourceNames: [payments], verbs: [get]}
        - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
        - {apiGroups: [""], resources: [pods], verbs: [list]}
  loop_control: {loop_var: account}
  block:
    - name: Give the {{ account.name }} its {{ item.what }}
      loop:
        - {what: account, api: /api/v1, kind: serviceaccounts, fields: {}}
        - {what: role, api: &rbac /apis/rbac.authorization.k8s.io/v1, kind: roles, fields: {rules: "{{ account.rules }}"}}
        - what: binding
          api: *rbac
          kind: rolebindings
          fields:
            roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ account.name }}"}
            subjects: [{kind: ServiceAccount, namespace: shop, name: "{{ account.name }}"}]
      http:
        <<: *create
        path: "{{ item.api }}/namespaces/shop/{{ item.kind }}"
        json: "{{ item.fields | combine({'metadata': {'name': account.name}}) }}"
      until: response.status == 201
      retries: 0
