"""Free loopback ports that stay free until a service binds them, and while it restarts.

They come from below the range that kernels hand to outgoing connections. To keep other labs off a port, a
lab binds a UDP port at a fixed offset from it as a lock, which the kernel releases however the lab ends.
"""

import random
import socket

from cyberlab.model.errors import CouldNotRun

_RANGE = range(21000, 32000)
_LOCK_OFFSET = -11000


class Ports:
    def __init__(self) -> None:
        self._locks: list[socket.socket] = []

    def reserve(self) -> int:
        for port in random.sample(_RANGE, 200):
            lock = socket.socket(type=socket.SOCK_DGRAM)
            try:
                lock.bind(("127.0.0.1", port + _LOCK_OFFSET))
                with socket.socket() as trial:
                    trial.bind(("127.0.0.1", port))
            except OSError:
                lock.close()
            else:
                self._locks.append(lock)
                return port
        raise CouldNotRun(f"no free loopback port was found between {_RANGE.start} and {_RANGE.stop}")

    def release(self) -> None:
        while self._locks:
            self._locks.pop().close()
