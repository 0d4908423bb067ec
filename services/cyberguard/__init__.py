"""The remediation services that the bundled labs test, and their command-line clients."""
