# The scripted agent in front of the rollback lab.
name: agent-on-cluster
extends: [rollback, parts/agent.yaml]
image: cluster
