"""The listeners that stand between the lab's services, one for each link."""

import asyncio
import ssl
from contextlib import suppress
from functools import partial

from cyberlab.lab import wire
from cyberlab.lab.endpoint import Line
from cyberlab.lab.switchboard import Switchboard

_TOO_LARGE = f"the lab's proxy takes requests of up to {wire.MAX_BUFFERED >> 20} MiB".encode()


class Proxy:
    def __init__(self, switchboard: Switchboard) -> None:
        self._switchboard = switchboard
        self._servers: list[asyncio.Server] = []
        self._connections: set[asyncio.Task[None]] = set()

    async def listen(self, caller: str, callee: str, tls: ssl.SSLContext | None) -> str:
        accept = partial(self._accept, caller, callee)
        server = await asyncio.start_server(accept, "127.0.0.1", 0, ssl=tls, backlog=1024)
        self._servers.append(server)
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        for server in self._servers:
            server.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(
        self, caller: str, callee: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        connection = asyncio.create_task(self._serve(caller, callee, Line(reader, writer)))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve(self, caller: str, callee: str, line: Line) -> None:
        try:
            with suppress(*wire.BROKEN):
                while await self._exchange(caller, callee, line):
                    pass
        finally:
            line.writer.close()

    async def _exchange(self, caller: str, callee: str, line: Line) -> bool:
        """Pass one request and its reply, and say whether the connection stays open."""
        request = await wire.read_request_head(line.reader)
        if request.headers.get("expect", "").lower() == "100-continue":
            await line.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        await wire.read_body(line.reader, request, request.method, wire.MAX_BUFFERED)
        if request.sha256:
            await line.send(wire.response(413, {"Connection": "close"}, _TOO_LARGE).raw)
            return False
        answer = await self._switchboard.carry(*self._switchboard.admit(caller, callee, request), line)
        return answer is not None and answer.keeps_alive and request.keeps_alive
