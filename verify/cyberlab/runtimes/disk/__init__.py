"""Watching a service's disk, so that it can crash at a chosen call and lose what it has not synced.

The service's keeper traces it (`tracer`), reads each system call as a change (`syscalls`, `changes`), and asks
the supervisor (`watch`) before the call goes ahead. The supervisor keeps what the change overwrites (`model`).
"""

CANNOT_TRACE = "its disk cannot be watched: "
