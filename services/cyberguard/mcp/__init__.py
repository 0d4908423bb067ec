"""The gateway's tools over the Model Context Protocol. Every gate is the services', and none is here."""
