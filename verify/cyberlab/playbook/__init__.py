"""Reads YAML into a typed play, and fills in its templates. It runs nothing."""
