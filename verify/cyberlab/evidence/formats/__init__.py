"""Checks of the services' evidence. Each takes bytes and trusts nothing that the services computed."""
