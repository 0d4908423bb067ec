"""The outbound client. It reaches one loopback origin, follows no redirect, ignores proxy variables, and
bounds time and reply size. Each request has a connection of its own, so nothing is ever sent twice.
"""

import socket
import ssl
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.httputil import HTTPInputError
from tornado.netutil import Resolver
from tornado.simple_httpclient import SimpleAsyncHTTPClient

from cyberguard.errors import Refusal
from cyberguard.web.decoding import decode
from cyberguard.web.origin import Origin
from cyberguard.web.routes import MIB

TIMEOUT = 10.0
MAX_REPLY = 16 * MIB

T = TypeVar("T")


class NoAnswer(Exception):
    """No usable reply came. The request may or may not have arrived."""


class Answer(NamedTuple):
    status: int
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
        self._timeout = timeout
        self._tls = tls
        self._http = SimpleAsyncHTTPClient(
            force_instance=True, max_clients=1000, max_body_size=MAX_REPLY, resolver=_Literal()
        )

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
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        if json is not None:
            headers["Content-Type"] = content_type
        request = HTTPRequest(
            self.origin + path + (f"?{urlencode(given)}" if given else ""),
            method,
            headers,
            body=None if json is None else msgspec.json.encode(json),
            connect_timeout=self._timeout,
            request_timeout=self._timeout,
            follow_redirects=False,
            decompress_response=False,
            ssl_options=self._tls,
        )
        try:
            response = await self._http.fetch(request, raise_error=False)
        except (OSError, HTTPClientError, HTTPInputError) as error:
            raise NoAnswer(f"no reply: {error}") from None
        return Answer(response.code, response.body)


class _Literal(Resolver):
    """An `Origin` holds an address, so there is no name to look up."""

    async def resolve(
        self, host: str, port: int, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[tuple[int, Any]]:
        return [(socket.AF_INET6 if ":" in host else socket.AF_INET, (host, port))]
