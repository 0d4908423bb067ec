# An executor locks a user out of a real account service, and a gateway checks the result independently.
name: identity

secrets:
  - admin_token
  - target_token
  - control_token
  - executor_token
  - approval_secret
  - audit_hmac_key
  - audit_reader_token
  - api_token
  - evidence_hmac_key

vars:
  incident_id: INC-{{ run_uuid }}
  run_id: LAB-{{ run_uuid }}
  execution_mode: lab
  approval_ttl: 900

services:
  identity:
    python: cyberguard.identity.main:main
    args: [--port, "{{ port }}", --db, "{{ data_dir }}/identity.db"]
    env:
      CYBERGUARD_LAB_ADMIN_TOKEN: "{{ secrets.admin_token }}"
      CYBERGUARD_LAB_TARGET_TOKEN: "{{ secrets.target_token }}"
      CYBERGUARD_LAB_CONTROL_TOKEN: "{{ secrets.control_token }}"
    ready: /health

  executor:
    python: cyberguard.executor.main:main
    args: [--port, "{{ port }}"]
    env:
      CYBERGUARD_EXECUTION_MODE: "{{ execution_mode }}"
      CYBERGUARD_APPROVAL_TTL_SECONDS: "{{ approval_ttl }}"
      CYBERGUARD_DATA_DIR: "{{ data_dir }}"
      CYBERGUARD_LAB_URL: "{{ link('identity') }}"
      CYBERGUARD_EXECUTOR_TOKEN: "{{ secrets.executor_token }}"
      CYBERGUARD_APPROVAL_SECRET: "{{ secrets.approval_secret }}"
      CYBERGUARD_AUDIT_HMAC_KEY: "{{ secrets.audit_hmac_key }}"
      CYBERGUARD_AUDIT_READER_TOKEN: "{{ secrets.audit_reader_token }}"
      CYBERGUARD_LAB_ADMIN_TOKEN: "{{ secrets.admin_token }}"
    ready: /health

  gateway:
    python: cyberguard.gateway.main:main
    args: [--port, "{{ port }}"]
    env:
      CYBERGUARD_DATA_DIR: "{{ data_dir }}"
      CYBERGUARD_LAB_URL: "{{ link('identity') }}"
      CYBERGUARD_AUDIT_VERIFY_URL: "{{ link('executor') }}"
      CYBERGUARD_API_TOKEN: "{{ secrets.api_token }}"
      CYBERGUARD_EXECUTOR_TOKEN: "{{ secrets.executor_token }}"     # for the tools that propose and execute
      CYBERGUARD_EVIDENCE_HMAC_KEY: "{{ secrets.evidence_hmac_key }}"
      CYBERGUARD_AUDIT_READER_TOKEN: "{{ secrets.audit_reader_token }}"
      CYBERGUARD_LAB_TARGET_TOKEN: "{{ secrets.target_token }}"
      CYBERGUARD_LAB_CONTROL_TOKEN: "{{ secrets.control_token }}"
    ready: /health

manifest:
  incident_id: "{{ incident_id }}"
  run_id: "{{ run_id }}"
  # The next two come from the proposal that the play registered as `action`, if there is one.
  action_id: "{{ [action | default({})] | map(attribute='json.action_id', default='') | first or none }}"
  environment_id: >-
    {{ [action | default({})] | map(attribute='json.proposal.binding.environment_id', default='') | first or none }}
  execution_mode: "{{ execution_mode }}"
  approval_mode: automated_lab_harness
  model_mode: deterministic
  model_mode_source: caller_reported
  audit_assurance: executor_validated_snapshot
  agentteams_task: false
  worker_skill_binding: not_attested

caveats:
  execution_mode: "{{ 'Actions were simulated: nothing was changed.' if execution_mode == 'simulation' else '' }}"
  approval_mode: "No person approved anything: the playbook did."
  model_mode: No language model took part.
  model_mode_source: The proposer reports which model it used, and nothing checks that.
  audit_assurance: The gateway saw the ledger only as the executor reported it at one moment.
  worker_skill_binding: A token shows a caller's role. Nothing shows which program or agent used the token.

evidence:
  run-export.json:
    format: export
    optional: true      # a play that proposes nothing has no run
    http:
      service: gateway
      path: /incidents/{{ incident_id }}/runs/{{ run_id }}
      bearer: "{{ secrets.api_token }}"
  action-history.json:
    format: chain
    key: audit_hmac_key
    http:
      service: executor
      path: /audit/records
      bearer: "{{ secrets.audit_reader_token }}"
      timeout: 600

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
  message: |
    Console   {{ services.gateway.url }}/console
              It asks for the token in {{ up_dir }}/gateway.token

    Operator  export CYBERGUARD_SECRETS_FILE={{ up_dir | quote }}/operator.env
              cyberguard actions list

    Agent     {{ up_dir }}/agent.env holds only the gateway's address and token
