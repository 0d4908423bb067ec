# Adds the scripted agent to a lab that has a gateway. Of the services' secrets, it gets the gateway's token alone.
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
