"""The judge: it runs playbooks against a lab, and leaves evidence."""

__version__ = "0.1.0"
