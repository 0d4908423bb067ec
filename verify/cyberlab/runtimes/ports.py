"""Free loopback ports that stay free until a service binds them, and while it restarts.

They come from below the range that kernels hand to outgoing connections. Labs keep off each other's ports
by each holding a UDP twin of the number, which the kernel releases however the lab ends.
"""

import random
import socket

from cyberlab.model.errors import CouldNotRun

_RANGE = range(21000, 32000)
_TWIN = -11000


class Ports:
    def __init__(self) -> None:
        self._twins: list[socket.socket] = []

    def reserve(self) -> int:
        for port in random.sample(_RANGE, 200):
            twin = socket.socket(type=socket.SOCK_DGRAM)
            try:
                twin.bind(("127.0.0.1", port + _TWIN))
                with socket.socket() as trial:
                    trial.bind(("127.0.0.1", port))
            except OSError:
                twin.close()
            else:
                self._twins.append(twin)
                return port
        raise CouldNotRun(f"no free loopback port was found between {_RANGE.start} and {_RANGE.stop}")

    def release(self) -> None:
        while self._twins:
            self._twins.pop().close()
