"""Ways to reach a supervisor. A connection carries messages and files, and knows nothing of their meaning."""
