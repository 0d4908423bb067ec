"""The lab itself: the supervisor, its processes and fault proxy, and the connections that reach it."""
