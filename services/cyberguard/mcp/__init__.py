"""The gateway's tools over the Model Context Protocol. Only the services enforce rules."""
