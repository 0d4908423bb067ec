"""The outbound client. It reaches one loopback origin, follows no redirect, ignores proxy variables, and
bounds time and reply size. It keeps connections alive, but when one dies under a request it never sends that
request again.
"""

import asyncio
import ssl
import time
from collections.abc import Mapping
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from cyberguard.errors import Refusal
from cyberguard.web.connection import Connection
from cyberguard.web.decoding import decode
from cyberguard.web.origin import Origin

TIMEOUT = 10.0

# No server closes an idle connection this soon, so reusing one cannot race with that.
_FRESH_SECONDS = 1.0
_MOST_IDLE = 64

T = TypeVar("T")


class NoAnswer(Exception):
    """No usable reply came. The request may or may not have arrived."""


class Answer(NamedTuple):
    status: int
    headers: Mapping[bytes, bytes]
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


class Client:
    def __init__(self, origin: Origin, *, timeout: float = TIMEOUT, tls: ssl.SSLContext | None = None) -> None:
        self.origin = origin
        self._address = urlsplit(origin)
        self._timeout = timeout
        self._tls = (tls or ssl.create_default_context()) if self._address.scheme == "https" else None
        self._idle: list[tuple[float, Connection]] = []

    async def request(
        self,
        method: str,
        path: str,
        *,
        token: str | None = None,
        query: Mapping[str, object] | None = None,
        json: object = None,
        content_type: str = "application/json",
    ) -> Answer:
        given = {name: value for name, value in (query or {}).items() if value is not None}
        target = quote(path, safe="/:") + (f"?{urlencode(given)}" if given else "")
        body = b"" if json is None else msgspec.json.encode(json)
        lines = [f"{method} {target} HTTP/1.1", f"Host: {self._address.netloc}"]
        if token:
            if not token.isprintable():
                raise NoAnswer("no reply, since the token has a character that cannot be sent")
            lines.append(f"Authorization: Bearer {token}")
        if method != "GET":
            lines += [f"Content-Type: {content_type}", f"Content-Length: {len(body)}"]
        try:
            async with asyncio.timeout(self._timeout):
                return await self._exchange("\r\n".join([*lines, "", ""]).encode() + body)
        except TimeoutError:
            raise NoAnswer(f"no reply within {self._timeout:g} s") from None
        except OSError as error:
            raise NoAnswer(f"no reply: {error}") from None

    async def _exchange(self, request: bytes) -> Answer:
        connection = self._take_idle() or await self._connect()
        try:
            return Answer(*await connection.exchange(request))
        finally:
            if connection.reusable and len(self._idle) < _MOST_IDLE:
                self._idle.append((time.monotonic(), connection))
            else:
                connection.close()

    def _take_idle(self) -> Connection | None:
        while self._idle:
            since, connection = self._idle.pop()
            if connection.reusable and time.monotonic() - since < _FRESH_SECONDS:
                return connection
            connection.close()
        return None

    async def _connect(self) -> Connection:
        host, port = self._address.hostname, self._address.port
        assert host and port, "an origin has both"  # noqa: PT018
        return (await asyncio.get_running_loop().create_connection(Connection, host, port, ssl=self._tls))[1]
