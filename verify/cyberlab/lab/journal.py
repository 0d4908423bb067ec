"""The supervisor's outbox. Events are batched for a moment, but never overtaken by a response."""

import asyncio
import time
from collections.abc import Callable

from cyberlab.lab.messages import Event, Report, Response
from cyberlab.lab.stream import frame

_BATCH_SECONDS = 0.005


class Journal:
    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._pending: dict[int, Event] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._epoch = time.monotonic()

    def restart_clock(self) -> None:
        self._epoch = time.monotonic()

    def now(self) -> float:
        """Seconds since the lab was opened."""
        return round(time.monotonic() - self._epoch, 6)

    def note(self, event: Event) -> None:
        self._pending[id(event)] = event
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._flush)

    def send(self, response: Response | None) -> None:
        self._write(frame(Report(list(self._pending.values()), response)))
        self._pending.clear()

    def _flush(self) -> None:
        self._timer = None
        if self._pending:
            self.send(None)
