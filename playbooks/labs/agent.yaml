# The identity and alerts labs, with a scripted agent that calls the gateway through a real MCP client.
# It needs no cluster: the rollback tools are offered, but Prometheus and the API server never answer them.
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
