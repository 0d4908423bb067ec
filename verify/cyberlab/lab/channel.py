"""The runner's end of the stream: calls go out, and responses and events come back."""

import asyncio
from collections.abc import Callable
from itertools import count
from typing import Any

from cyberlab.errors import CouldNotRun
from cyberlab.lab.messages import Call, Event, Report, Response
from cyberlab.lab.stream import frame, frames

# The supervisor bounds every wait itself. This is how much longer the runner waits for one that is stuck.
_MARGIN = 180


class Channel:
    def __init__(
        self, reader: asyncio.StreamReader, write: Callable[[bytes], object], last_words: Callable[[], str]
    ) -> None:
        """`last_words` says what is known of why the supervisor went away."""
        self.on_event: Callable[[Event], None] = lambda _: None
        self.broken: str | None = None
        self._write = write
        self._last_words = last_words
        self._ids = count()
        self._waiting: dict[int, asyncio.Future[Response]] = {}
        self._listening = asyncio.create_task(self._listen(reader))

    async def call(self, call: Call, timeout: float = 0) -> Any:
        """`timeout` is how long the call may rightly take, if that is not short."""
        if self.broken:
            raise CouldNotRun(self.broken)
        number = next(self._ids)
        self._write(frame((number, call)))
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(timeout + _MARGIN):
                response = await self._waiting[number]
        except TimeoutError:
            self.broken = f"the lab's supervisor did not answer within {timeout + _MARGIN:g} s"
            raise CouldNotRun(self.broken) from None
        finally:
            del self._waiting[number]
        if response.error is not None:
            raise CouldNotRun(response.error)
        return response.result

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        try:
            async for report in frames(reader, Report):
                for event in report.events:
                    self.on_event(event)
                if report.response:
                    self._resolve(report.response)
            self.broken = f"the lab's supervisor went away. {self._last_words()}".strip()
        except CouldNotRun as error:
            self.broken = str(error)
        for number in self._waiting:
            self._resolve(Response(number, error=self.broken))

    def _resolve(self, response: Response) -> None:
        if (waiter := self._waiting.get(response.id)) and not waiter.done():
            waiter.set_result(response)
