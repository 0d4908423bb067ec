"""The proxy's sockets: one end of a connection, and a port that can refuse connections for a while."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Literal, cast

from cyberlab.system import linux


class Socket(asyncio.Protocol):
    """One end of a connection. What is written before it is connected waits until then."""

    def __init__(self, receive: Callable[[bytes], None], connected: Callable[[], object] = bool) -> None:
        """`receive` gets the peer's bytes, and empty bytes once when there will be no more."""
        self._receive = receive
        self._connected = connected
        self.source: Socket | None = None
        """The socket whose bytes are written to this one. It is not read while this one is full."""
        self._transport: asyncio.Transport | None = None
        self._waiting: list[bytes] = []
        self._has_ended = False
        self.is_closed = False
        self._is_half_closed = False

    def write(self, data: bytes) -> bool:
        """Say whether the peer was still there to take the bytes."""
        if self.is_closed or self._is_half_closed:
            return False
        if not self._transport:
            self._waiting.append(data)
            return True
        self._transport.write(data)
        if self._has_ended and not self._transport.is_closing():
            # A peer that has only finished sending still reads. One that has gone answers with a reset.
            return not self._transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        return not self._transport.is_closing()

    def half_close(self) -> None:
        """Tell the peer that nothing more will be sent. Under TLS that ends the connection."""
        if not (self._is_half_closed or self.is_closed):
            self._is_half_closed = True
            self._send_eof()

    def close(self) -> None:
        """Close it once what was written has gone. Nothing more is received."""
        self.is_closed = self._has_ended = True
        self.resume_writing()
        if self._transport:
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self.is_closed:
            self.close()
            return
        self._transport.write(b"".join(self._waiting))
        self._waiting.clear()
        self._connected()
        if self._is_half_closed:
            self._send_eof()

    def data_received(self, data: bytes) -> None:
        if not self._has_ended:
            self._receive(data)

    def eof_received(self) -> bool:
        self._end()
        return self._transport is not None and self._transport.can_write_eof()

    def connection_lost(self, error: Exception | None) -> None:
        self.is_closed = True
        self.resume_writing()
        self._end()

    def pause_writing(self) -> None:
        if (source := self.source) and source._transport and not source.is_closed:
            source._transport.pause_reading()

    def resume_writing(self) -> None:
        if (source := self.source) and source._transport and not source.is_closed:
            source._transport.resume_reading()

    def _send_eof(self) -> None:
        if self._transport and not self._transport.can_write_eof():
            self._transport.close()
        elif self._transport:
            with suppress(OSError):
                self._transport.write_eof()

    def _end(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._receive(b"")


@lru_cache(maxsize=4)
def asking_for(protocol: str, tls: ssl.SSLContext) -> ssl.SSLContext:
    """Return a client's context that trusts the same authorities, and names a protocol in its handshake."""
    context = ssl.create_default_context(cadata=b"".join(tls.get_ca_certs(binary_form=True)))
    context.set_alpn_protocols([protocol])
    return context


class Listener:
    def __init__(self, address: tuple[str, int], accept: Callable[[socket.socket], None]) -> None:
        self._address = address
        self._accept = accept
        self._socket: socket.socket | None = None
        self._outage: Literal["deaf", "closed"] | None = None

    @property
    def is_in_an_outage(self) -> bool:
        return self._outage is not None

    @property
    def was_called(self) -> bool:
        """Whether anyone has tried to connect since it turned deaf."""
        return self._socket is not None and linux.packets_ignored(self._socket) > 0

    def deafen(self) -> None:
        self._outage = "deaf"
        if self._socket:
            linux.ignore_packets(self._socket)

    def shut_out(self) -> None:
        self._outage = "closed"
        self.set_listening(False)

    def end_outage(self) -> None:
        self._outage = None
        self.set_listening(False)

    def set_listening(self, wanted: bool) -> None:
        """While it does not listen, connections to its port are refused."""
        wanted &= self._outage != "closed"
        if wanted and not self._socket:
            self._socket = socket.create_server(self._address, backlog=1024)
            self._socket.setblocking(False)
            # Accepted sockets inherit it. Without it, a reply that comes in two parts waits 40 ms for an ACK.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            asyncio.get_running_loop().add_reader(self._socket, self._take, self._socket)
            if self._outage:
                self.deafen()
        elif self._socket and not wanted:
            asyncio.get_running_loop().remove_reader(self._socket)
            self._socket.close()
            self._socket = None

    def _take(self, listening: socket.socket) -> None:
        with suppress(BlockingIOError, ConnectionError):
            self._accept(listening.accept()[0])
