"""The playbook language: load, validate, template, run."""
