"""The account service: what the identity lab really changes."""
