"""A container's attached stream, on which the engine frames standard output and standard error together."""

import asyncio
import struct
from contextlib import suppress
from typing import Any

from cyberlab.runtimes.output import Output

_HEADER = struct.Struct(">BxxxL")
_STDOUT = 1
_TIMEOUT = 60


class Stream:
    """docker-py's socket may be plain, TLS or an SSH channel, so no asyncio transport can take it over."""

    def __init__(self, attached: Any) -> None:
        self.output = asyncio.StreamReader()
        self._attached = attached
        self._socket = getattr(attached, "_sock", attached)
        self._socket.settimeout(_TIMEOUT)
        self._descriptor = self._socket.fileno()
        self._pending = bytearray()
        self._errors = Output(64 * 1024)
        self._open = True
        asyncio.get_running_loop().add_reader(self._descriptor, self._read)

    def write(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError:
            self.close()

    def last_words(self) -> str:
        return self._errors.tail() or "Its container was stopped, or ran out of memory."

    def close(self) -> None:
        if self._open:
            self._open = False
            asyncio.get_running_loop().remove_reader(self._descriptor)
            self.output.feed_eof()
            self._attached._response.close()  # left to the collector, it would flush a closed socket
            self._socket.close()

    def _read(self) -> None:
        data = b""
        with suppress(OSError):
            data = self._socket.recv(256 * 1024)
        if not data:
            self.close()
        self._pending += data
        while len(self._pending) >= _HEADER.size:
            stream, size = _HEADER.unpack_from(self._pending)
            if len(self._pending) < (end := _HEADER.size + size):
                break
            payload = bytes(self._pending[_HEADER.size : end])
            del self._pending[:end]
            (self.output.feed_data if stream == _STDOUT else self._errors.add)(payload)
