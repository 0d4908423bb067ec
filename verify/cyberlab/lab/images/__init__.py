"""Builds the hardened images, and finds them again by a fingerprint of what went into them."""
