"""Answers a container's DNS queries. It knows only the lab's names, and forwards nothing."""

import asyncio
import socket
import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

_HEADER = struct.Struct(">2sHHHHH")
_ANSWER = struct.Struct(">HHHIH4s")
_A, _AAAA, _INTERNET = 1, 28, 1
_FOUND, _NO_SUCH_NAME = 0x8580, 0x8583
_THE_QUESTIONS_NAME = 0xC000 | _HEADER.size
_MOST_ADDRESSES = 12
"""As many as fit a datagram of 512 bytes beside the longest name."""


class Resolver:
    def __init__(
        self, address: str, names: Mapping[str, Sequence[str]], unknown: Callable[[str], None]
    ) -> None:
        """`unknown` is called with each name that is looked up and that the lab does not have."""
        self._names = names
        self._unknown = unknown
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._socket.bind((address, 53))
        asyncio.get_running_loop().add_reader(self._socket, self._serve)

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()

    def _serve(self) -> None:
        with suppress(OSError, IndexError, struct.error):  # a malformed query gets no answer
            query, asker = self._socket.recvfrom(512)
            self._socket.sendto(self._answer(query), asker)

    def _answer(self, query: bytes) -> bytes:
        labels, position = [], _HEADER.size
        while size := query[position]:
            labels.append(query[position + 1 : position + 1 + size].decode("ascii", "replace").lower())
            position += 1 + size
        (kind,) = struct.unpack_from(">H", query, position + 1)
        name = ".".join(labels)
        addresses = self._names.get(name) or self._names.get(".".join(["*", *labels[1:]]))
        if not addresses and kind in (_A, _AAAA):
            self._unknown(name)
        answers = [
            _ANSWER.pack(_THE_QUESTIONS_NAME, _A, _INTERNET, 600, 4, socket.inet_aton(address))
            for address in (addresses[:_MOST_ADDRESSES] if addresses and kind == _A else ())
        ]
        header = _HEADER.pack(query[:2], _FOUND if addresses else _NO_SUCH_NAME, 1, len(answers), 0, 0)
        return header + query[_HEADER.size : position + 5] + b"".join(answers)
