"""A container's attached stream, on which the engine frames standard output and standard error together."""

import asyncio
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_HEADER = struct.Struct(">BxxxL")
STDOUT = 1
_TIMEOUT = 60


class Stream:
    """docker-py's socket may be plain, TLS or an SSH channel, so no asyncio transport can take it over."""

    def __init__(self, attached: Any, take: Callable[[int, bytes], object]) -> None:
        """`take` gets each piece of output with the number of its stream, and last an empty one."""
        self.closed = asyncio.Event()
        self._take = take
        self._attached = attached
        self._socket = getattr(attached, "_sock", attached)
        self._socket.settimeout(_TIMEOUT)
        self._descriptor = self._socket.fileno()
        self._pending = bytearray()
        asyncio.get_running_loop().add_reader(self._descriptor, self._read)

    def write(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError:
            self.close()

    def write_all(self, data: bytes) -> None:
        """Give the whole input, and end it. This blocks for as long as the reader leaves it unread."""
        with suppress(OSError):
            self._socket.sendall(data)
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        if not self.closed.is_set():
            self.closed.set()
            asyncio.get_running_loop().remove_reader(self._descriptor)
            self._take(STDOUT, b"")
            self._attached._response.close()  # left to the collector, it would flush a closed socket
            self._socket.close()

    def _read(self) -> None:
        data = b""
        with suppress(OSError):
            data = self._socket.recv(256 * 1024)
        if not data:
            self.close()
        self._pending += data
        while len(self._pending) >= _HEADER.size and not self.closed.is_set():
            stream, size = _HEADER.unpack_from(self._pending)
            if len(self._pending) < (end := _HEADER.size + size):
                break
            payload = bytes(self._pending[_HEADER.size : end])
            del self._pending[:end]
            if payload:
                self._take(stream, payload)
