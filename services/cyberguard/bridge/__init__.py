"""The bridge: it takes in alert webhooks, and forwards each occurrence to the gateway."""
