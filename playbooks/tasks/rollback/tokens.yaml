# Gives the gateway and the executor each a token that expires. `kube_token` is left holding the executor's.
- loop: [gateway, executor]
  block:
    - name: Issue the {{ item }}'s token
      http:
        service: apiserver
        method: POST
        path: /api/v1/namespaces/shop/serviceaccounts/{{ item }}/token
        bearer: "{{ secrets.kube_admin_token }}"
        json: {spec: {expirationSeconds: "{{ token_seconds | int }}"}}
      register: issued
      until: issued.status == 201
      retries: 0
    - set_fact: {kube_token: "{{ issued.json.status.token }}"}
      no_log: true
    - name: Write it to the {{ item }}'s token file
      file: {service: "{{ item }}", path: token, content: "{{ kube_token }}"}
