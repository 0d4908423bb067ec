# The identity lab, and a second identity service that accepts the same tokens. Nothing should ever reach it.
extends: identity

services:
  decoy:
    python: cyberguard.identity.main:main
    args: [--port, "{{ port }}", --db, "{{ data_dir }}/identity.db"]
    env:
      CYBERGUARD_LAB_ADMIN_TOKEN: "{{ secrets.admin_token }}"
      CYBERGUARD_LAB_TARGET_TOKEN: "{{ secrets.target_token }}"
      CYBERGUARD_LAB_CONTROL_TOKEN: "{{ secrets.control_token }}"
    ready: /health
  executor:
    env: {UNUSED_DECOY_URL: "{{ link('decoy') }}"}      # opens the link, so that its exchanges can be counted
  gateway:
    env: {UNUSED_DECOY_URL: "{{ link('decoy') }}"}
