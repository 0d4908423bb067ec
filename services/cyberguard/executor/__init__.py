"""The executor: it records approvals, applies each approved action at most once, and keeps the ledger."""
