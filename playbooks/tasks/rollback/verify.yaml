# Asks whether the service has recovered, waiting up to `wait` seconds. Leaves the reply in `recovery`, and imports
# observe.yaml.
- import_tasks: call.yaml
  vars: {tool: verify_deployment_recovery, arguments: {wait_seconds: "{{ wait | default(60) }}"}}
- set_fact: {recovery: "{{ reply }}"}
- import_tasks: observe.yaml
