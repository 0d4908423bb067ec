# The executor and the gateway alone, in simulation mode, for trying the API. See docs/containers.md.
#
#   docker compose -f images/compose.simulation.yaml up --build --wait
name: cyberguard-simulation

services:
  # Makes the secrets once, and gives each service only its own.
  secrets:
    extends: {file: compose.hardened.yaml, service: built}
    network_mode: none
    command:
      - sh
      - -euc
      - |
        umask 077
        cd /keys
        test -e secrets.env || cyberguard init-secrets
        grep -E '_(EXECUTOR_TOKEN|APPROVAL_SECRET|AUDIT_HMAC_KEY|AUDIT_READER_TOKEN)=' secrets.env >/executor/secrets.env
        grep -E '_(API_TOKEN|EVIDENCE_HMAC_KEY|AUDIT_READER_TOKEN)=' secrets.env >/gateway/secrets.env
    volumes: [keys:/keys, executor:/executor, gateway:/gateway]

  executor:
    extends: {file: compose.hardened.yaml, service: hardened}
    depends_on:
      secrets: {condition: service_completed_successfully}
    command: [cyberguard, executor, --host, 0.0.0.0, --secrets, /data/secrets.env]
    environment:
      CYBERGUARD_EXECUTION_MODE: simulation
      CYBERGUARD_DATA_DIR: /data
    volumes: [executor:/data]
    ports:
      - 127.0.0.1:${EXECUTOR_PORT:-8102}:8102
      - 127.0.0.1:${GATEWAY_PORT:-8103}:8103

  gateway:
    extends: {file: compose.hardened.yaml, service: hardened}
    network_mode: service:executor      # services talk to each other over loopback alone
    command: [cyberguard, gateway, --host, 0.0.0.0, --secrets, /data/secrets.env]
    environment:
      CYBERGUARD_DATA_DIR: /data
      CYBERGUARD_AUDIT_VERIFY_URL: http://127.0.0.1:8102
    volumes: [gateway:/data]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; [urlopen(f"http://127.0.0.1:{p}/health") for p in (8102, 8103)]
      interval: 2s

volumes:
  keys:
  executor:
  gateway:
