"""The one request handler: it authenticates, bounds the body, calls a route and writes its reply."""

import asyncio
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any, cast

import msgspec
from tornado import web
from tornado.http1connection import HTTP1Connection
from tornado.iostream import StreamClosedError

from cyberguard.errors import NotFound, Refusal, TooLarge
from cyberguard.output import print_line
from cyberguard.pacing import paced
from cyberguard.web.encoding import in_pieces
from cyberguard.web.router import Router
from cyberguard.web.routes import MIB, Call, Reply, Route

# A client that is still sending when its connection closes sees a reset instead of the refusal. So a
# refused body is read and dropped, up to this size.
MAX_DRAINED = 64 * MIB
_FLUSH_EVERY = 256 * 1024

WRITE_TIMEOUT = 30.0
"""The seconds that a caller may take to read one flush of a reply."""


class WrongMethod(Refusal):
    http_status = 405


@web.stream_request_body
class Handler(web.RequestHandler):
    def initialize(self, router: Router, write_timeout: float) -> None:
        self._router = router
        self._write_timeout = write_timeout
        self._data = bytearray()
        self._refusal: Refusal | None = None

    def set_default_headers(self) -> None:
        self.clear_header("Server")
        self.set_header("Content-Type", "application/json")
        self.set_header("Cache-Control", "no-store")
        self.set_header("X-Content-Type-Options", "nosniff")

    def compute_etag(self) -> None:
        return None

    def prepare(self) -> None:
        declared = self.request.headers.get("Content-Length", "")
        length = int(declared[:20]) if declared.isdecimal() else 0
        try:
            self._route = self._match()
            self._callers = [role(self.request.headers) for role in self._route.roles]
            self._bound(length)
        except Refusal as refusal:
            self._refusal = refusal
            if length > MAX_DRAINED or "Expect" in self.request.headers:
                self.set_header("Connection", "close")
                self._refuse(refusal)

    def data_received(self, chunk: bytes) -> None:
        if self._refusal is None:
            self._data += chunk
            try:
                self._bound(len(self._data))
            except TooLarge as refusal:
                self._refusal = refusal

    async def _serve(self) -> None:
        try:
            if self._refusal:
                raise self._refusal
            call = Call(self._callers, self._segments, self.request.query_arguments, bytes(self._data))
            result = await self._route.handler(call)
        except Refusal as refusal:
            self._refuse(refusal)
        else:
            await self._send(_as_reply(result))

    get = head = post = put = patch = delete = options = _serve

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        status = HTTPStatus(status_code)
        self.set_header("Connection", "close")  # Tornado does close it, if the body is still unread
        self.finish(msgspec.json.encode({"error": status.name.lower(), "reason": status.description}))

    def _match(self) -> Route:
        routes, self._segments = self._router.find(self.request.path)
        if not routes:
            raise NotFound("no_such_route", "this service has no such route")
        if self.request.method not in routes:
            self.set_header("Allow", allowed := ", ".join(routes))
            raise WrongMethod("wrong_method", f"this route takes {allowed}")
        return routes[self.request.method]

    def _bound(self, size: int) -> None:
        if size > self._route.max_body:
            raise TooLarge("body_too_large", f"the body is over the limit of {self._route.max_body // MIB} MiB")

    def _refuse(self, refusal: Refusal) -> None:
        self.set_status(refusal.http_status)
        if refusal.http_status == HTTPStatus.UNAUTHORIZED:
            self.set_header("WWW-Authenticate", "Bearer")
        self.finish(msgspec.json.encode({"error": refusal.code, "reason": refusal.reason, **refusal.facts}))

    async def _send(self, reply: Reply) -> None:
        self.set_status(reply.status)
        for name, value in reply.headers.items():
            self.set_header(name, value)
        try:
            rest = reply.content if isinstance(reply.content, bytes) else await self._stream(reply.content)
            if not (sent := self.finish(rest)).done():
                await asyncio.wait_for(sent, self._write_timeout)
        except StreamClosedError:
            pass
        except TimeoutError:
            print_line(f"hung up on a reader of {self.request.path} that stalled for {self._write_timeout:g} s")
            cast(HTTP1Connection, self.request.connection).close()

    async def _stream(self, pieces: Iterable[bytes]) -> bytes:
        """Send the pieces as they add up, and return the rest. A short reply thus gets a Content-Length."""
        pending = bytearray()
        async for piece in paced(pieces):
            pending += piece
            if len(pending) >= _FLUSH_EVERY:
                self.write(bytes(pending))
                pending.clear()
                await asyncio.wait_for(self.flush(), self._write_timeout)
        return bytes(pending)


def _as_reply(result: object) -> Reply:
    if isinstance(result, Reply):
        return result
    return Reply(in_pieces(result) if isinstance(result, dict) else msgspec.json.encode(result))


def application(routes: Iterable[Route], write_timeout: float = WRITE_TIMEOUT) -> web.Application:
    arguments = {"router": Router(routes), "write_timeout": write_timeout}
    return web.Application(default_handler_class=Handler, default_handler_args=arguments, log_function=_log)


def _log(handler: web.RequestHandler) -> None:
    request = handler.request
    print_line(f"{handler.get_status()} {request.method} {request.path} {request.request_time() * 1000:.1f} ms")
