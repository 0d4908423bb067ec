"""The bridge: it receives alert webhooks, and forwards each occurrence to the gateway."""
