"""One outbound HTTP/1.1 connection, which carries one exchange at a time and never repeats one."""

import asyncio
from typing import NamedTuple, cast

import httptools

MAX_REPLY = 16 * 1024 * 1024


class Received(NamedTuple):
    status: int
    headers: dict[bytes, bytes]
    body: bytes


class Connection(asyncio.Protocol):
    """The `on_` methods are the parser's callbacks."""

    def __init__(self) -> None:
        self.reusable = False
        self._parser = httptools.HttpResponseParser(self)
        self._reply: asyncio.Future[Received] | None = None
        self._headers: dict[bytes, bytes] = {}
        self._body = bytearray()
        self._size = 0
        self._ends_with_close = False

    def exchange(self, request: bytes) -> asyncio.Future[Received]:
        self.reusable, self._size = False, 0
        self._reply = asyncio.get_running_loop().create_future()
        self._transport.write(request)
        return self._reply

    def close(self, why: str = "the connection closed") -> None:
        self.reusable = False
        self._transport.abort()
        if self._reply and not self._reply.done():
            self._reply.set_exception(ConnectionError(why))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._size += len(data)
        if self._size > MAX_REPLY:
            self.close(f"it is over the limit of {MAX_REPLY >> 20} MiB")
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.close("it is not HTTP")

    def eof_received(self) -> None:
        if self._ends_with_close:
            self.on_message_complete()
        self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self.close()

    def on_message_begin(self) -> None:
        self._headers, self._body = {}, bytearray()
        if self._reply is None or self._reply.done():
            self.close()  # a reply that nobody asked for must not pass for the next one

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        self._ends_with_close = self._headers.keys().isdisjoint((b"content-length", b"transfer-encoding"))

    def on_body(self, data: bytes) -> None:
        self._body += data

    def on_message_complete(self) -> None:
        self._ends_with_close = False
        status = self._parser.get_status_code()
        if status >= 200 and self._reply and not self._reply.done():
            self.reusable = self._parser.should_keep_alive()
            self._reply.set_result(Received(status, self._headers, bytes(self._body)))
