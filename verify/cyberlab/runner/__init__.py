"""Runs a play on a lab, phase by phase, and gives an immutable result."""
