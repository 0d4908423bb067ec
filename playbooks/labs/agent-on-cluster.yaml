# The rollback lab, with the scripted agent as the gateway's client.
name: agent-on-cluster
extends: [rollback, parts/agent.yaml]
image: cluster
