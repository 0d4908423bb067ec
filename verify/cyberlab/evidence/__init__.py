"""Bundles: writing them, and checking them offline."""
