# The services that turn an alert's webhook into an incident, without a cluster. The rollback lab extends this one.
name: alerts

secrets:
  - alert_token
  - alert_hmac_key
  - bridge_token
  - executor_token
  - approval_secret
  - audit_hmac_key
  - audit_reader_token
  - api_token
  - evidence_hmac_key

vars:
  incident_id: none     # until an alert has opened one
  run_id: LAB-{{ run_uuid }}
  reminder_seconds: 60
  series: payment_success_rate{service="payments",environment="proof"}
  firing:               # as Alertmanager sends it
    status: firing
    fingerprint: 5f3c2a1b9d8e7f60
    labels: {alertname: PaymentsFailing, service: payments, environment: proof}
    annotations: {summary: Fewer than 95% of payments succeed}
    startsAt: "2026-03-01T09:00:00.5Z"
    endsAt: "0001-01-01T00:00:00Z"
  resolved: "{{ firing | combine({'status': 'resolved', 'endsAt': '2026-03-01T09:10:00Z'}) }}"

services:
  bridge:
    python: cyberguard.bridge.main:main
    args: [--port, "{{ port }}"]
    env:
      CYBERGUARD_DATA_DIR: "{{ data_dir }}/state"
      CYBERGUARD_GATEWAY_URL: "{{ link('gateway') }}"
      CYBERGUARD_REMINDER_SECONDS: "{{ reminder_seconds }}"
      CYBERGUARD_ALERT_TOKEN: "{{ secrets.alert_token }}"
      CYBERGUARD_ALERT_HMAC_KEY: "{{ secrets.alert_hmac_key }}"
      CYBERGUARD_BRIDGE_TOKEN: "{{ secrets.bridge_token }}"
    ready: /health

  gateway:
    python: cyberguard.gateway.main:main
    args: [--port, "{{ port }}"]
    env:
      CYBERGUARD_DATA_DIR: "{{ data_dir }}/state"
      CYBERGUARD_POLICY: policy.toml
      CYBERGUARD_AUDIT_VERIFY_URL: "{{ link('executor') }}"
      CYBERGUARD_API_TOKEN: "{{ secrets.api_token }}"
      CYBERGUARD_BRIDGE_TOKEN: "{{ secrets.bridge_token }}"
      CYBERGUARD_EVIDENCE_HMAC_KEY: "{{ secrets.evidence_hmac_key }}"
      CYBERGUARD_AUDIT_READER_TOKEN: "{{ secrets.audit_reader_token }}"
    files:
      policy.toml: |
        format_version = 1

        [[rules]]
        alert = "PaymentsFailing"
        labels = { service = "payments", environment = "proof" }
        target = "shop/payments"

        [rules.healthy]
        query = 'max({{ series }}) or vector(0)'
        series = '{{ series }}'
        at_least = 0.95
        max_age_seconds = 30
    ready: /health

  executor:
    python: cyberguard.executor.main:main
    args: [--port, "{{ port }}"]
    env:
      CYBERGUARD_DATA_DIR: "{{ data_dir }}/state"
      CYBERGUARD_EXECUTOR_TOKEN: "{{ secrets.executor_token }}"
      CYBERGUARD_APPROVAL_SECRET: "{{ secrets.approval_secret }}"
      CYBERGUARD_AUDIT_HMAC_KEY: "{{ secrets.audit_hmac_key }}"
      CYBERGUARD_AUDIT_READER_TOKEN: "{{ secrets.audit_reader_token }}"
    ready: /health

evidence:
  action-history.json:
    format: chain
    key: audit_hmac_key
    http: {service: executor, path: /audit/records, bearer: "{{ secrets.audit_reader_token }}"}
