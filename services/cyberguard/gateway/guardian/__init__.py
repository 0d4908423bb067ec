"""The tools that lead from an alert to a verified rollback."""
