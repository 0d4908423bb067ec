"""The gateway: it checks results with credentials of its own, and keeps the evidence."""
