"""What the proxy and the supervisor need of a service, however it is run."""

import ssl
from typing import Protocol

from cyberlab.model.events import LabEvent
from cyberlab.protocols import base


class Journal(Protocol):
    """Where the lab's events go."""

    def now(self) -> float: ...

    def record(self, event: LabEvent) -> None: ...


class Service(Protocol):
    name: str
    protocol: base.Protocol
    host: str
    port: int
    tls: ssl.SSLContext | None
    """What a client of it trusts, if it speaks TLS."""
    is_up: bool
    """Whether it may be taking connections."""
    was_killed: bool
    """Whether it was killed, and is not yet up again."""
    pause: int
    """While it is paused, a number that no other pause has; else 0."""

    @property
    def is_running(self) -> bool: ...

    @property
    def is_watched(self) -> bool: ...

    def check_port(self) -> None:
        """See whether a service that is starting has begun to take connections."""

    async def kill(self) -> None: ...

    async def lose_power(self) -> None: ...
