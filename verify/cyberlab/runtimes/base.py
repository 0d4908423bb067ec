"""What the proxy and the supervisor need of a service, however it is run."""

import asyncio
import ssl
from typing import Protocol

from cyberlab.model.events import LabEvent
from cyberlab.protocols import base


class Journal(Protocol):
    """Where the lab's events go."""

    def now(self) -> float: ...

    def record(self, event: LabEvent) -> None: ...


class Running(Protocol):
    """One run of a service's program, with all that it has started."""

    ended: asyncio.Task[int]
    """Gives its exit code."""

    def terminate(self) -> None: ...

    async def wait(self, timeout: float) -> int | None: ...

    async def pause(self) -> None: ...

    def resume(self) -> None: ...

    def limit_files(self, *, full: bool) -> None: ...

    def begin_kill(self) -> None: ...

    async def kill(self) -> None: ...


class Service(Protocol):
    name: str
    protocol: base.Protocol
    host: str
    tls: ssl.SSLContext | None
    """What a client of it trusts, if it speaks TLS."""

    @property
    def port(self) -> int: ...

    @property
    def is_up(self) -> bool:
        """Whether it may be taking connections."""

    @property
    def was_killed(self) -> bool:
        """Whether it was killed, and is not yet up again."""

    @property
    def pause(self) -> int:
        """While it is paused, a number that no other pause has; else 0."""

    @property
    def is_running(self) -> bool: ...

    @property
    def is_watched(self) -> bool: ...

    def check_port(self) -> None:
        """See whether a service that is starting has begun to take connections."""

    async def kill(self) -> None: ...

    async def lose_power(self) -> None: ...
