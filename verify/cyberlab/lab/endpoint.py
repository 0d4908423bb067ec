"""Connections to one of the lab's services."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from cyberlab.lab import wire

# No server closes an idle connection this soon, so reusing one cannot race with that.
_FRESH_SECONDS = 0.25


@dataclass(slots=True)
class Line:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    reusable: bool = False
    used_at: float = 0.0

    async def send(self, data: bytes) -> None:
        self.writer.write(data)
        await self.writer.drain()


class Endpoint:
    def __init__(self, port: int, tls: ssl.SSLContext | None) -> None:
        self.port = port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
        self.tls = tls
        self._idle: Line | None = None

    @asynccontextmanager
    async def line(self, *, reuse: bool = False) -> AsyncIterator[Line]:
        """A connection for one exchange. With `reuse`, it is kept if the exchange marks it `reusable`."""
        line = self._take_idle() if reuse else None
        line = line or Line(*await asyncio.open_connection("127.0.0.1", self.port, ssl=self.tls))
        line.reusable = False
        try:
            yield line
        finally:
            if reuse and line.reusable and self._idle is None:
                line.used_at, self._idle = time.monotonic(), line
            else:
                line.writer.close()

    async def status_of(self, path: str) -> int | None:
        """One GET that is no part of the trace."""
        async with self.line() as line:
            await line.send(wire.request("GET", path, {"Host": f"127.0.0.1:{self.port}"}, None).raw)
            reply = await wire.read_response_head(line.reader)
            await wire.read_body(line.reader, reply, "GET", keep=0)
            return reply.status

    def forget(self) -> None:
        """Drop the idle connection, because its process is going away."""
        if self._idle:
            self._idle.writer.close()
            self._idle = None

    def _take_idle(self) -> Line | None:
        line = self._idle
        if line and time.monotonic() - line.used_at < _FRESH_SECONDS and not line.reader.at_eof():
            self._idle = None
            return line
        self.forget()
        return None
