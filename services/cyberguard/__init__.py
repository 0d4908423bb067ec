"""The services that the lab judges."""
