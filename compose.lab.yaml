# Runs PLAYBOOK with the runner and its lab together in one hardened container. See docs/containers.md.
#
#   docker compose -f compose.lab.yaml up --build --abort-on-container-exit --exit-code-from lab
name: cyberguard-lab

services:
  lab:
    extends: {file: images/compose.hardened.yaml, service: built}
    network_mode: none
    working_dir: /opt/cyberguard
    command: [cyberlab, run, "${PLAYBOOK:-identity/lifecycle}", --artifacts, /artifacts, --keys, /keys]
    volumes:
      - lab-artifacts:/artifacts
      - lab-keys:/keys

volumes:
  lab-artifacts:
  lab-keys:
