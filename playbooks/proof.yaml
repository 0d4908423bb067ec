# What `cyberlab proof` runs. With --fast, it leaves out the parts whose connection is docker.
format_version: 1
api_cost_usd: 0     # the agent is a script, and no lab is given a model's address or key

parts:
  - name: bridge
    playbooks: [rollback/alert-batches.yaml, rollback/bridge-crash.yaml, rollback/gateway-down.yaml, agent/intake.yaml]
  - name: tools-and-gates
    playbooks: [agent/gates.yaml]
  - name: sent-back-once
    playbooks: [agent/sent-back.yaml]
  - name: approved
    playbooks: [agent/approved.yaml]
  - name: denied
    playbooks: [agent/denied.yaml]

  - name: live-matrix
    playbooks: [rollback/matrix.yaml]
    connection: docker
    checks: 18
    timeout: 600
  - name: live-agent
    playbooks: [agent/rollback.yaml]
    connection: docker
    timeout: 600

# The report includes only the lab labels and the `observed` values that have these names.
report:
  - execution_mode
  - approval_mode
  - model_mode
  - node
  - decision
  - stage
  - count
  - writes
  - dispatches
  - sent_back
  - findings
  - metric
  - threshold
  - at_least
