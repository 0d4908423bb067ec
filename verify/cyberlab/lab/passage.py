"""One request on its way across a link: the moves that a fault can make with it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from cyberlab.lab import wire
from cyberlab.lab.endpoint import Line
from cyberlab.lab.journal import Journal
from cyberlab.lab.messages import MAX_TRACED_BODY, Exchange
from cyberlab.lab.service import Service


class Passage:
    def __init__(
        self,
        exchange: Exchange,
        request: wire.Message,
        caller: Service | None,
        callee: Service,
        journal: Journal,
        remember: Callable[["Passage"], None],
    ) -> None:
        self.exchange = exchange
        self.request = request
        self.caller = caller
        self.callee = callee
        self.reply: wire.Message | None = None
        self.overtaken_by: list[asyncio.Task[None]] = []
        """The deliveries of late requests that go first."""
        self.error = "connection closed"
        """Why the caller gets no reply, if it gets none."""
        self._journal = journal
        self._remember = remember

    async def deliver(self, caller: Line | None = None) -> wire.Message | None:
        """Give the callee the request and return its whole reply. It flows on to `caller` as it comes."""
        sink = caller.send if caller else None
        try:
            async with self.callee.endpoint.line(reuse=self.caller is None) as line:
                line.writer.write(self.request.raw)
                self.exchange.deliveries += 1
                self._journal.note(self.exchange)
                reply = await wire.read_response_head(line.reader, sink)
                await self._read_body(line, reply, sink)
                if caller and reply.status == 101:
                    await _splice(caller, line)
                line.reusable = reply.keeps_alive and self.request.keeps_alive
                return reply
        except ConnectionRefusedError:
            self.error = "connection refused"
        except wire.NotHttp as error:
            self.error = str(error)
        except wire.BROKEN:
            pass
        return None

    def end(self, answer: wire.Message | None) -> None:
        """Record what the caller got."""
        if answer is None:
            self.exchange.caller_got = "nothing"
        else:
            self.exchange.caller_got = "reply" if answer is self.reply else answer.record(MAX_TRACED_BODY)
        self.exchange.ended = self._journal.now()
        self._journal.note(self.exchange)

    async def _read_body(
        self, line: Line, reply: wire.Message, sink: Callable[[bytes], Awaitable[None]] | None
    ) -> None:
        if sink:
            await sink(reply.head)
        keep = MAX_TRACED_BODY if sink else wire.MAX_BUFFERED
        await wire.read_body(line.reader, reply, self.request.method, keep, sink)
        if self.reply is None:
            self.reply, self.exchange.reply = reply, reply.record(MAX_TRACED_BODY)
            self._journal.note(self.exchange)
            self._remember(self)
        if reply.sha256 and not sink:
            raise wire.NotHttp(f"the reply is over the limit of {wire.MAX_BUFFERED >> 20} MiB")


async def _splice(one: Line, other: Line) -> None:
    """After an upgrade, such as to a WebSocket, bytes pass both ways until either side closes."""

    async def pump(source: Line, destination: Line) -> None:
        with suppress(*wire.BROKEN):
            while data := await source.reader.read(65536):
                await destination.send(data)
        destination.writer.close()

    await asyncio.gather(pump(one, other), pump(other, one))
