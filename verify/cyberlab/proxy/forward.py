"""The forward proxy that a caller finds in `HTTP_PROXY`. It leads to the lab's stand-ins, and nowhere else.

It looks up no name and dials no address. For each host it makes a pair of sockets, and hands one end to the
link from the caller to that host's stand-in. So the traffic is recorded and faulted like any other on that
link, and the link ends the TLS of a tunnel.
"""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from cyberlab.model.events import Refused
from cyberlab.model.types import CLIENT, link_name
from cyberlab.protocols.base import Answer, Item, Passed, Reply, Request, Unreadable
from cyberlab.protocols.http.codec import HttpCodec
from cyberlab.protocols.http.proxying import destination
from cyberlab.proxy.flight import Link
from cyberlab.proxy.proxy import Proxy
from cyberlab.proxy.sockets import Listener
from cyberlab.runtimes.base import Service

_PIECE = 256 * 1024
_TLS_HANDSHAKE = b"\x16"
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_LAST_REPLY = b"HTTP/1.1 %b\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class ForwardProxy:
    def __init__(
        self,
        proxy: Proxy,
        caller: Service | None,
        stand_ins: Mapping[str, Service],
        tls: ssl.SSLContext,
        port: int,
    ) -> None:
        """`stand_ins` are by hostname."""
        self.proxy = proxy
        self.tls = tls
        self._caller = caller.name if caller else CLIENT
        self._links = {hostname: Link(caller, service) for hostname, service in stand_ins.items()}
        self._listener = Listener(("127.0.0.1", port), self._accept)
        self._listener.set_listening(True)

    def link_to(self, host: str) -> Link | None:
        return self._links.get(host) or self._links.get(f"*.{host.partition('.')[2]}")

    def record_refusal(self, host: str, reason: str) -> None:
        journal = self.proxy.flights.journal
        journal.record(Refused(journal.now(), link_name(self._caller, host), reason))

    def close(self) -> None:
        self._listener.set_listening(False)

    def _accept(self, accepted: socket.socket) -> None:
        async def serve() -> None:
            await _Relay(self, *await asyncio.open_connection(sock=accepted)).run()

        self.proxy.flights.spawn(serve())


class _Relay:
    """One connection of the caller's. Plain requests on it may be for one host after another."""

    def __init__(
        self, forward: ForwardProxy, reader: asyncio.StreamReader, caller: asyncio.StreamWriter
    ) -> None:
        self._forward = forward
        self._reader = reader
        self._caller = caller
        self._codec = HttpCodec(sink=len)
        self._host = ""
        self._is_tunnel = False
        self._link: asyncio.StreamWriter | None = None
        self._returning: asyncio.Task[object] | None = None
        self._unanswered = asyncio.Queue[None]()

    async def run(self) -> None:
        try:
            with suppress(OSError):
                while data := await self._reader.read(_PIECE):
                    for item in self._codec.from_caller(data):
                        await self._take(item)
        finally:
            self._disconnect()
            self._caller.close()

    async def _take(self, item: Item) -> None:
        if self._is_tunnel or isinstance(item, Passed):
            if isinstance(item, Request | Passed):
                await self._send(item.raw)
        elif isinstance(item, Request):
            await self._route(item)
        elif isinstance(item, Answer):
            self._caller.write(item.raw)
        elif isinstance(item, Unreadable):
            raise self._refusal("unknown", f"its request to the proxy could not be read: {item}")

    async def _route(self, request: Request) -> None:
        wanted = destination(request.raw)
        if not wanted or wanted.host != self._host or wanted.request is None:
            await self._unanswered.join()
            self._disconnect()
        if not wanted:
            raise self._refusal("unknown", "its request to the proxy names no host")
        if not (link := self._forward.link_to(wanted.host)):
            raise self._refusal(wanted.host, "no service has that name in its `hostnames`")
        self._host, self._is_tunnel = wanted.host, wanted.request is None
        if not (self._link or self._forward.proxy.takes_connections(link)):
            self._caller.write(_LAST_REPLY % b"502 Bad Gateway" if self._is_tunnel else b"")
            raise ConnectionRefusedError
        if wanted.request is None:
            self._caller.write(_ESTABLISHED)
            await self._send(self._codec.stop_reading(caller=True))
        else:
            self._codec.delivered(request)
            self._unanswered.put_nowait(None)
            await self._send(wanted.request)

    async def _send(self, data: bytes) -> None:
        """A tunnel's first byte says whether it carries TLS."""
        if data:
            self._link = self._link or await self._connect(is_tls=data.startswith(_TLS_HANDSHAKE))
            self._link.write(data)
            await self._link.drain()

    async def _connect(self, *, is_tls: bool) -> asyncio.StreamWriter:
        forward, link = self._forward, self._forward.link_to(self._host)
        assert link
        ours, theirs = socket.socketpair()
        forward.proxy.accept(
            link, forward.tls if is_tls else None, theirs, partial(self._handshake_failed, self._host)
        )
        reader, writer = await asyncio.open_connection(sock=ours)
        self._returning = forward.proxy.flights.spawn(self._return_replies(reader, asyncio.current_task()))
        return writer

    async def _return_replies(self, link: asyncio.StreamReader, running: asyncio.Task[object] | None) -> None:
        with suppress(OSError):
            while data := await link.read(_PIECE):
                self._caller.write(data)
                for item in () if self._is_tunnel else self._codec.from_callee(data):
                    if _leaves_http(item):
                        self._is_tunnel = True
                        await self._send(self._codec.stop_reading(caller=True))
                    elif isinstance(item, Reply) and item.message:
                        self._unanswered.task_done()
                await self._caller.drain()
        assert running
        running.cancel()

    def _disconnect(self) -> None:
        if self._link and self._returning:
            self._returning.cancel()
            self._link.close()
            self._codec.reconnect()
            self._link = self._returning = None

    def _refusal(self, host: str, reason: str) -> OSError:
        self._forward.record_refusal(host, reason)
        self._caller.write(_LAST_REPLY % b"403 Outside the lab")
        return ConnectionRefusedError()

    def _handshake_failed(self, host: str, error: ssl.SSLError) -> None:
        reason = f"the TLS handshake failed ({error.reason}), so the caller may not trust `lab_ca`"
        self._forward.record_refusal(host, reason)


def _leaves_http(item: Item) -> bool:
    """Say whether what follows on the connection is for the link alone to read, as after an upgrade."""
    reply = (item.message or (item.so_far and item.so_far())) if isinstance(item, Reply) else None
    return isinstance(item, Unreadable) or (reply is not None and reply.fields["status"] == 101)
