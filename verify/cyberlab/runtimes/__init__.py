"""Starts, kills, pauses and reaches the services of a lab, and works on what they store."""
