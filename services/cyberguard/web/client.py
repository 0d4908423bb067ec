"""The package's one outbound client.

It reaches one loopback origin, follows no redirect, ignores proxy variables, and bounds time and reply size.
It keeps connections alive, but when one dies under a request it never sends that request again. Tornado
speaks the protocol. Its ready-made client connects anew for each request, which makes an action a third slower.
"""

import asyncio
import select
import socket
import ssl
import sys
import time
from collections.abc import Mapping
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import msgspec
from tornado import httputil
from tornado.http1connection import HTTP1Connection, HTTP1ConnectionParameters
from tornado.iostream import IOStream, SSLIOStream, StreamClosedError

from cyberguard.errors import Refusal
from cyberguard.web.decoding import decode
from cyberguard.web.origin import Origin

TIMEOUT = 10.0
MAX_REPLY = 16 * 1024 * 1024

# No server closes an idle connection this soon, so reusing one cannot race with that.
_MAX_IDLE_SECONDS = 1.0
_MAX_IDLE_CONNECTIONS = 64
_UNLIMITED = HTTP1ConnectionParameters(max_body_size=sys.maxsize)  # `_Reply` has the limit, and can name it

T = TypeVar("T")


class NoAnswer(Exception):
    """No usable reply came. The request may or may not have arrived."""


class NotListening(NoAnswer):
    """The connection was refused."""


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    data: bytes

    def json(self, kind: type[T]) -> T:
        try:
            return decode(self.data, kind)
        except Refusal as error:
            raise NoAnswer(f"an unusable reply with status {self.status}: {error}") from None

    def ok(self, kind: type[T]) -> T:
        if self.status != 200:
            raise NoAnswer(f"a reply with status {self.status}")
        return self.json(kind)


class _Reply(httputil.HTTPMessageDelegate):
    """Collects a reply as Tornado parses it."""

    def __init__(self) -> None:
        self.status = 0
        self.headers = httputil.HTTPHeaders()
        self.body = bytearray()
        self.keeps_alive = self.is_whole = False

    def headers_received(
        self, start_line: httputil.RequestStartLine | httputil.ResponseStartLine, headers: httputil.HTTPHeaders
    ) -> None:
        assert isinstance(start_line, httputil.ResponseStartLine)
        self.status, self.headers = start_line.code, headers
        self.keeps_alive = start_line.version == "HTTP/1.1" and headers.get("Connection", "").lower() != "close"

    def data_received(self, chunk: bytes) -> None:
        self.body += chunk
        if len(self.body) > MAX_REPLY:
            raise httputil.HTTPInputError  # Tornado then hangs up

    def finish(self) -> None:
        self.is_whole = True


class Client:
    def __init__(
        self,
        origin: Origin,
        *,
        timeout: float = TIMEOUT,
        tls: ssl.SSLContext | None = None,
        server_name: str | None = None,
    ) -> None:
        """`server_name` is what the server's certificate must name, if not the origin's address."""
        self.origin = origin
        self._address = urlsplit(origin)
        self._timeout = timeout
        self._tls = (tls or ssl.create_default_context()) if self._address.scheme == "https" else None
        self._server_name = server_name or self._address.hostname
        self._idle: list[tuple[float, IOStream]] = []

    async def request(
        self,
        method: str,
        path: str,
        *,
        token: str | None = None,
        query: Mapping[str, object] | None = None,
        json: object = None,
        content_type: str = "application/json",
        headers: Mapping[str, str] | None = None,
    ) -> Answer:
        given = {name: value for name, value in (query or {}).items() if value is not None}
        target = quote(path, safe="/:") + (f"?{urlencode(given)}" if given else "")
        body = b"" if json is None else msgspec.json.encode(json)
        fields = httputil.HTTPHeaders({"Host": self._address.netloc, **(headers or {})})
        if token:
            if not (token.isascii() and token.isprintable()):
                raise NoAnswer("no reply, since the token has a character that cannot be sent")
            fields["Authorization"] = f"Bearer {token}"
        if method != "GET":
            fields.update({"Content-Type": content_type, "Content-Length": str(len(body))})
        try:
            async with asyncio.timeout(self._timeout):
                return await self._exchange(httputil.RequestStartLine(method, target, "HTTP/1.1"), fields, body)
        except TimeoutError:
            raise NoAnswer(f"no reply within {self._timeout:g} s") from None
        except StreamClosedError as closed:
            kind = NotListening if isinstance(closed.real_error, ConnectionRefusedError) else NoAnswer
            raise kind(f"no reply: {closed.real_error or 'the connection closed'}") from None
        except OSError as error:
            raise NoAnswer(f"no reply: {error}") from None

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    async def _exchange(
        self, start_line: httputil.RequestStartLine, headers: httputil.HTTPHeaders, body: bytes
    ) -> Answer:
        reply, stream = _Reply(), self._take_idle()
        try:
            if stream is None:
                stream = self._new_stream()
                await stream.connect((self._address.hostname, self._address.port), self._server_name)
                stream.set_nodelay(True)
            connection = HTTP1Connection(stream, is_client=True, params=_UNLIMITED)
            connection.write_headers(start_line, headers, body)
            connection.finish()
            await connection.read_response(reply)
        finally:
            if stream and reply.is_whole and reply.keeps_alive and len(self._idle) < _MAX_IDLE_CONNECTIONS:
                self._idle.append((time.monotonic(), stream))
            elif stream:
                stream.close()
        if len(reply.body) > MAX_REPLY:
            raise OSError(f"it is over the limit of {MAX_REPLY >> 20} MiB")
        if not reply.is_whole:
            raise OSError("it is not HTTP")
        return Answer(reply.status, reply.headers, bytes(reply.body))

    def _take_idle(self) -> IOStream | None:
        while self._idle:
            since, stream = self._idle.pop()
            if time.monotonic() - since < _MAX_IDLE_SECONDS and _is_quiet(stream):
                return stream
            stream.close()
        return None

    def _new_stream(self) -> IOStream:
        connection = socket.socket(socket.AF_INET6 if "[" in self.origin else socket.AF_INET)
        return SSLIOStream(connection, ssl_options=self._tls) if self._tls else IOStream(connection)


def _is_quiet(stream: IOStream) -> bool:
    """Whether the server has neither hung up nor sent anything that could be mistaken for the next reply."""
    if stream.closed() or stream._read_buffer_size:
        return False
    readable = select.poll()
    readable.register(stream.socket, select.POLLIN)
    return not readable.poll(0)
