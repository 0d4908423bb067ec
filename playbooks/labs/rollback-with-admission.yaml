# The rollback lab, with an admission webhook that strips the executor's annotations from every Deployment.
# When an update sets the image `payments:moved`, the webhook also rewrites it to `mirror/payments:moved`.
name: rollback-with-admission
extends: rollback
image: cluster

services:
  admission:
    python: rollback.admission:main
    args: ["{{ port }}", "{{ tls_cert }}", "{{ tls_key }}"]
    tls: true
    ready: tcp

setup:
  - {name: Read the lab's CA certificate, command: [cat, "{{ lab_ca }}"], register: authority}
  - name: Register the webhook
    http:
      service: apiserver
      method: POST
      path: /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations
      bearer: "{{ secrets.kube_admin_token }}"
      json:
        metadata: {name: strip-annotations}
        webhooks:
          - name: strip.cyberguard.lab
            admissionReviewVersions: [v1]
            sideEffects: None
            clientConfig: {url: "{{ services.admission.url }}", caBundle: "{{ authority.stdout | b64encode }}"}
            rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}]
    until: response.status == 201
    retries: 0
