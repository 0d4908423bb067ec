"""Schedules of faults, and the search through them."""
