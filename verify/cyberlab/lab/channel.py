"""The runner's end of the stream: calls go out, and responses and events come back."""

import asyncio
from collections.abc import Callable
from functools import cache
from itertools import count

import msgspec

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.events import LabEvent
from cyberlab.rpc.calls import Obeyed, Report, Response, Wrote
from cyberlab.rpc.orders import AnyOrder
from cyberlab.rpc.stream import Call, R, frame, frames

# The supervisor bounds every wait itself. This is how much longer the runner waits for one that is stuck.
_MARGIN = 180


@cache
def _decoder(kind: type[Call[R]]) -> "msgspec.msgpack.Decoder[R]":
    return msgspec.msgpack.Decoder(kind.result_type())


class Channel:
    def __init__(
        self, reader: asyncio.StreamReader, write: Callable[[bytes], object], why_gone: Callable[[], str]
    ) -> None:
        """`why_gone` gives what is known of why the supervisor went away, such as its last output."""
        self.on_event: Callable[[LabEvent], None] = lambda _: None
        self.on_order: Callable[[int, AnyOrder], None] = lambda *_: None
        self.broken: str | None = None
        self._write = write
        self._why_gone = why_gone
        self._ids = count()
        self._waiting: dict[int, asyncio.Future[Response]] = {}
        self._listening = asyncio.create_task(self._listen(reader))

    async def call(self, call: Call[R], timeout: float = 0) -> R:
        """`timeout` is how long the call is allowed to take, if that is more than a moment."""
        if self.broken:
            raise CouldNotRun(self.broken)
        number = next(self._ids)
        self._write(frame((number, call)))
        loop, seconds = asyncio.get_running_loop(), timeout + _MARGIN
        self._waiting[number] = loop.create_future()
        timer = loop.call_later(
            seconds, self._break, f"the lab's supervisor did not answer within {seconds:g} s"
        )
        try:
            response = await self._waiting[number]
        finally:
            timer.cancel()
            del self._waiting[number]
        if response.error is not None:
            raise CouldNotRun(response.error)
        try:
            result: R = _decoder(type(call)).decode(response.result)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise CouldNotRun(f"the lab's stream is damaged: {error}") from None
        return result

    def tell(self, message: Obeyed | Wrote) -> None:
        """Send something that gets no response."""
        if not self.broken:
            self._write(frame((next(self._ids), message)))

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        try:
            async for report in frames(reader, Report):
                for event in report.events:
                    self.on_event(event)
                if report.order:
                    self.on_order(*report.order)
                if report.response:
                    self._resolve(report.response)
            self._break(f"the lab's supervisor went away. {self._why_gone()}".strip())
        except CouldNotRun as error:
            self._break(str(error))

    def _break(self, reason: str) -> None:
        self.broken = reason
        self.give_up(reason)

    def give_up(self, reason: str) -> None:
        """Make the calls that are under way fail."""
        for number in self._waiting:
            self._resolve(Response(number, error=reason))

    def _resolve(self, response: Response) -> None:
        if (waiter := self._waiting.get(response.id)) and not waiter.done():
            waiter.set_result(response)
