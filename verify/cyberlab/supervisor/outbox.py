"""What the supervisor sends the runner. Events are batched for a moment, but never overtaken by a response."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import msgspec

from cyberlab.model.events import LabEvent
from cyberlab.rpc.calls import Report, Response
from cyberlab.rpc.stream import encode, frame

_BATCH_SECONDS = 0.005
_BATCH_EVENTS = 512


class Outbox:
    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._pending: list[LabEvent] = []
        self._timer: asyncio.TimerHandle | None = None
        self.restart_clock()

    def restart_clock(self) -> None:
        self._epoch = time.monotonic_ns()

    def now(self) -> float:
        """Return the seconds since the lab was opened, to the microsecond."""
        return (time.monotonic_ns() - self._epoch) // 1000 / 1e6

    def record(self, event: LabEvent) -> None:
        self._pending.append(event)
        if len(self._pending) >= _BATCH_EVENTS:
            self._send(None)
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._flush)

    def respond(self, request: int, result: object = None, error: str | None = None) -> None:
        self._send(Response(request, msgspec.Raw(encode(result)), error))

    def order(self, number: int, order: Any) -> None:
        self._write(frame(Report([], None, (number, order))))

    def _flush(self) -> None:
        self._timer = None
        if self._pending:
            self._send(None)

    def _send(self, response: Response | None) -> None:
        self._write(frame(Report(self._pending, response)))
        self._pending.clear()
