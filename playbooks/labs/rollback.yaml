# An alert leads to the rollback of a Deployment, on a real control plane, Prometheus and Alertmanager.
# Only the node is simulated, because a kubelet needs privileges. The simulated node runs each Pod as a process.
name: rollback
extends: alerts
image: cluster
keep: [etcd, apiserver, controllers, node, prometheus]

secrets: [kube_admin_token, kube_controllers_token, kube_node_token]

vars:
  allowlist: rollback_deployment:shop/payments
  token_seconds: 3600
  scrape_interval: 250ms
  alertmanager: false     # most plays send the webhook themselves, at a moment of their choosing
  deployments: /apis/apps/v1/namespaces/shop/deployments
  history: [good, bad]    # the revisions that lead up to an outage
  replicas: 1
  change_causes: {}       # the kubernetes.io/change-cause annotation of each revision
  revisions:              # the workload's environment in each revision that a play can deploy
    good: {FEE_PERCENT: "2.9"}
    bad: {FEE_PERCENT: "2,9"}
    worse: {FEE_PERCENT: "2.9 %"}
    moved: {FEE_PERCENT: "2.9"}
    unwatched: {FEE_PERCENT: "2.9", METRICS: "off"}
    frozen: {FEE_PERCENT: "2.9", METRICS: frozen}
    lingering: {FEE_PERCENT: "2,9", METRICS: stamped}
  kubeconfig: |
    apiVersion: v1
    kind: Config
    clusters: [{name: lab, cluster: {server: "SERVER", certificate-authority: "{{ lab_ca }}"}}]
    users: [{name: lab, user: {tokenFile: token}}]
    contexts: [{name: lab, context: {cluster: lab, user: lab}}]
    current-context: lab

services:
  etcd:
    command:
      - etcd
      - --data-dir=data
      - --listen-client-urls=http://127.0.0.1:{{ port }}
      - --advertise-client-urls=http://127.0.0.1:{{ port }}
      - --listen-peer-urls=http://127.0.0.1:{{ ports.peer }}
      - --heartbeat-interval=20
      - --election-timeout=100
      - --unsafe-no-fsync
      - --logger=zap
      - --log-level=error
    ports: [peer]
    ready: /health

  apiserver:
    command:
      - kube-apiserver
      - --etcd-servers={{ services.etcd.url }}
      - --bind-address=127.0.0.1
      - --advertise-address=127.0.0.1
      - --secure-port={{ port }}
      - --endpoint-reconciler-type=none
      - --service-cluster-ip-range=10.0.0.0/24
      - --tls-cert-file={{ tls_cert }}
      - --tls-private-key-file={{ tls_key }}
      - --authorization-mode=RBAC
      - --token-auth-file=tokens.csv
      - --service-account-issuer=cyberlab
      - --service-account-key-file={{ tls_cert }}
      - --service-account-signing-key-file={{ tls_key }}
      - --disable-admission-plugins=ServiceAccount
      - --enable-priority-and-fairness=false
      - --audit-policy-file=audit.yaml
      - --audit-log-path=audit.log
    env: {GOGC: "400"}
    files:
      tokens.csv: |
        {{ secrets.kube_admin_token }},admin,admin,system:masters
        {{ secrets.kube_controllers_token }},controllers,controllers,system:masters
        {{ secrets.kube_node_token }},node,node,system:masters
      audit.yaml: |
        apiVersion: audit.k8s.io/v1
        kind: Policy
        omitStages: [RequestReceived]
        rules:
          - level: Metadata
            userGroups: ["system:serviceaccounts"]
            verbs: [create, update, patch, delete, deletecollection]
      .kube/config: "{{ kubeconfig | replace('SERVER', services.apiserver.url) }}"
      .kube/token: "{{ secrets.kube_admin_token }}"
    tls: true
    after: etcd
    ready: /readyz
    ready_timeout: 120

  controllers:
    command:
      - kube-controller-manager
      - --kubeconfig=kubeconfig
      - --controllers=deployment,replicaset,garbagecollector
      - --leader-elect=false
      - --secure-port=0
      - --kube-api-qps=500
      - --kube-api-burst=500
    files:
      kubeconfig: "{{ kubeconfig | replace('SERVER', services.apiserver.url) }}"
      token: "{{ secrets.kube_controllers_token }}"
    after: apiserver

  node:
    python: rollback.node:main
    args:
      - --server={{ services.apiserver.url }}
      - --authority={{ lab_ca }}
      - --targets=targets.json
      - "{{ ports.a }}"
      - "{{ ports.b }}"
      - "{{ ports.c }}"
      - "{{ ports.d }}"
    env: {TOKEN: "{{ secrets.kube_node_token }}"}
    ports: [a, b, c, d]     # one for each Pod, so the node runs at most four
    ready: [test, -e, targets.json]

  prometheus:
    command:
      - prometheus
      - --config.file=prometheus.yaml
      - --storage.tsdb.path=data
      - --web.listen-address=127.0.0.1:{{ port }}
      - --rules.alert.resend-delay=1s
    files:
      prometheus.yaml: |
        global: {scrape_interval: {{ scrape_interval }}, evaluation_interval: {{ scrape_interval }} }
        rule_files: [rules.yaml]
        scrape_configs:
          - job_name: pods
            file_sd_configs: [{files: ["{{ services.node.data_dir }}/targets.json"]}]
        {% if alertmanager | bool %}
        alerting:
          alertmanagers: [{static_configs: [{targets: ["127.0.0.1:{{ services.alertmanager.port }}"]}]}]
        {% endif %}
      rules.yaml: |
        groups:
          - name: payments
            rules:
              - alert: PaymentsFailing
                expr: max by (service, environment) ({{ series }}) < 0.95
                annotations: {summary: Fewer than 95% of payments succeed}
              - record: pod:payments_succeeded:ratio_rate5m
                expr: rate(payments_succeeded[5m]) / rate(payments_attempted[5m])
    after: node
    ready: /-/ready
    ready_timeout: 120

  alertmanager:
    command:
      - prometheus-alertmanager
      - --config.file=alertmanager.yaml
      - --storage.path=data
      - --web.listen-address=127.0.0.1:{{ port }}
      - --cluster.listen-address=
    files:
      alertmanager.yaml: |
        route: {receiver: bridge, group_wait: 0s, group_interval: 500ms, repeat_interval: 2m}
        receivers:
          - name: bridge
            webhook_configs:
              - url: "{{ link('bridge') }}/alerts"
                http_config: {authorization: {credentials: "{{ secrets.alert_token }}"}}
    autostart: "{{ alertmanager | bool }}"
    ready: /-/ready

  executor:
    env:
      CYBERGUARD_EXECUTION_MODE: lab
      CYBERGUARD_ALLOWLIST: "{{ allowlist }}"
      CYBERGUARD_KUBECONFIG: kubeconfig
      CYBERGUARD_KUBE_CONTEXT: lab
    files:
      kubeconfig: "{{ kubeconfig | replace('SERVER', link('apiserver')) }}"

  gateway:
    env:
      CYBERGUARD_PROMETHEUS_URL: "{{ link('prometheus') }}"
      CYBERGUARD_KUBECONFIG: kubeconfig
      CYBERGUARD_KUBE_CONTEXT: lab
      CYBERGUARD_EXECUTOR_TOKEN: "{{ secrets.executor_token }}"
    files:
      kubeconfig: "{{ kubeconfig | replace('SERVER', link('apiserver')) }}"

setup:
  - import_tasks: ../tasks/rollback/roles.yaml
    when: not reused
  - import_tasks: ../tasks/rollback/tokens.yaml

manifest:
  incident_id: "{{ incident_id }}"
  run_id: "{{ run_id }}"
  execution_mode: lab
  approval_mode: automated_lab_harness
  model_mode: deterministic
  model_mode_source: caller_reported
  audit_assurance: executor_validated_snapshot
  agentteams_task: false
  worker_skill_binding: not_attested
  node: stand_in

caveats:
  approval_mode: "No person approved anything: the playbook did."
  model_mode: No language model took part.
  model_mode_source: The proposer reports which model it used, and nothing checks that.
  audit_assurance: The gateway saw the ledger only as the executor reported it at one moment.
  worker_skill_binding: A token shows a caller's role. Nothing shows which program or agent used the token.
  node: The Kubernetes node was simulated, so no kubelet or container runtime took part.

evidence:
  run-export.json:
    format: export
    optional: true      # a play that queries nothing has no run
    http:
      service: gateway
      path: /incidents/{{ incident_id }}/runs/{{ run_id }}
      bearer: "{{ secrets.api_token }}"

up:
  files:
    gateway.token: "{{ secrets.api_token }}"
    agent.env: |
      CYBERGUARD_GATEWAY_URL={{ services.gateway.url }}
      CYBERGUARD_API_TOKEN={{ secrets.api_token }}
    operator.env: |
      CYBERGUARD_EXECUTOR_URL={{ services.executor.url }}
      CYBERGUARD_EXECUTOR_TOKEN={{ secrets.executor_token }}
      CYBERGUARD_APPROVAL_SECRET={{ secrets.approval_secret }}
      CYBERGUARD_GATEWAY_URL={{ services.gateway.url }}
      CYBERGUARD_API_TOKEN={{ secrets.api_token }}
    kubeconfig: "{{ kubeconfig | replace('SERVER', services.apiserver.url) | replace('File: token', 'File: kube.token') }}"
    kube.token: "{{ secrets.kube_admin_token }}"
  message: |
    Console   {{ services.gateway.url }}/console
              It asks for the token in {{ up_dir }}/gateway.token

    Operator  export CYBERGUARD_SECRETS_FILE={{ up_dir }}/operator.env
              cyberguard actions list

    Agent     {{ up_dir }}/agent.env holds only the gateway's address and token

    Cluster   export KUBECONFIG={{ up_dir }}/kubeconfig
              kubectl --namespace shop get deployments,pods
