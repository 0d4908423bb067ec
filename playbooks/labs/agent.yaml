# A scripted agent on a real MCP client, in front of the identity and alerts labs. It needs no cluster: the
# guardian's tools are there, but Prometheus and the API server never answer them.
name: agent
extends: [alerts, identity, parts/agent.yaml]

services:
  absent: {command: ["false"], tls: true, autostart: false}

  gateway:
    env:
      CYBERGUARD_EXECUTOR_TOKEN: "{{ secrets.executor_token }}"
      CYBERGUARD_PROMETHEUS_URL: "{{ link('absent') }}"
      CYBERGUARD_KUBECONFIG: kubeconfig
      CYBERGUARD_KUBE_CONTEXT: lab
    files:
      kubeconfig: |
        clusters: [{name: lab, cluster: {server: "{{ link('absent') }}", certificate-authority: "{{ lab_ca }}"}}]
        users: [{name: lab, user: {token: none}}]
        contexts: [{name: lab, context: {cluster: lab, user: lab}}]
