# Asks whether the service has recovered, waiting up to `wait` seconds; leaves the reply in `recovery`, and observes.
- import_tasks: call.yaml
  vars: {tool: verify_deployment_recovery, arguments: {wait_seconds: "{{ wait | default(60) }}"}}
- set_fact: {recovery: "{{ reply }}"}
- import_tasks: observe.yaml
