"""The one Tornado base: roles, JSON in and out, errors, limits and the outbound client."""
