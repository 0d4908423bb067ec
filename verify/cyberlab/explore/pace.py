"""Decides how many runs go on at once: enough to keep the processors busy while some runs only wait."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

_LOOK_EVERY = 0.1
_IDLE_ENOUGH = 0.3
"""Of one core."""


class Machine(Protocol):
    def has_room(self, runs: int) -> bool:
        """Say whether one more lab may be opened beside so many."""

    def idle_cores(self) -> float | None:
        """Return the average since it was last asked, if that can be known."""


class Pace:
    def __init__(self, jobs: int, machine: Machine | None) -> None:
        """`jobs` runs can always go on. Without `machine`, no more do."""
        self.running = 0
        self._jobs = jobs
        self._machine = machine
        self._waiting = 0
        """The runs that are known to be waiting."""
        self._extra = 0
        """The runs that the load shows to be waiting too, for a service's timer or for a lock."""
        self._next_look = 0.0
        self._changed = asyncio.Event()

    @property
    def may_start(self) -> bool:
        if self.running < self._jobs:
            return True
        is_wanted = self.running - self._waiting < self._jobs + self._extra
        return is_wanted and bool(self._machine and self._machine.has_room(self.running))

    def start(self) -> None:
        self.running += 1

    def end(self) -> None:
        self.running -= 1
        self.wake()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting += 1
        self.wake()
        try:
            yield
        finally:
            self._waiting -= 1

    def wake(self) -> None:
        self._changed.set()

    async def change(self) -> None:
        """Return when it is worth asking again whether a run may start."""
        loop = asyncio.get_running_loop()
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._next_look if self._machine else None):
                await self._changed.wait()
        self._changed.clear()
        if self._machine and loop.time() >= self._next_look:
            self._next_look = loop.time() + _LOOK_EVERY
            idle, in_use = self._machine.idle_cores() or 0, max(self.running - self._waiting - self._jobs, 0)
            self._extra = (
                in_use + max(round(idle), 1) if idle >= _IDLE_ENOUGH else max(min(self._extra, in_use) - 1, 0)
            )
