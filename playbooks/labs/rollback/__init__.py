"""The rollback lab's node, and the workload that its Pods run."""
