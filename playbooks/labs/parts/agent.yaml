# Adds the scripted agent to a lab that has a gateway. The gateway's token is the only service secret that it gets.
secrets: [script_token]

services:
  agent:
    python: scripted_agent:main
    env:
      PORT: "{{ port }}"
      SCRIPT_TOKEN: "{{ secrets.script_token }}"
      CYBERGUARD_GATEWAY_URL: "{{ link('gateway') }}"
      CYBERGUARD_API_TOKEN: "{{ secrets.api_token }}"
    ready: /health
    ready_timeout: 120
