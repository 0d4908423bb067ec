"""WebSocket messages. The caller's are one-way requests, and the callee's are pushed.

Pings and closes belong to no exchange.
"""

import zlib
from collections.abc import Callable

from cyberlab.model.faults import Traits
from cyberlab.model.messages import MAX_BUFFERED_BODY, Message, Pairs, over_the_limit
from cyberlab.protocols.base import Item, Passed, Protocol, Push, Reading, Request, Stream, Unreadable
from cyberlab.protocols.http.codec import HttpCodec

_FINAL, _COMPRESSED, _CONTROL, _MASKED = 0x80, 0x40, 0x08, 0x80
_LONG_SIZES = {126: 2, 127: 8}


class WebSocket:
    def __init__(self, handshake: Message, agreed: Pairs) -> None:
        self._path = handshake.fields["path"]
        self._deflates = "permessage-deflate" in str(agreed.get("sec-websocket-extensions"))

    def read_caller(self, stream: Stream) -> Reading[None]:
        def sent(raw: bytes, data: bytes) -> Request:
            return Request(raw, Message(f"SEND {self._path}", {}, data, len(data)), is_one_way=True)

        return self._read(stream, sent)

    def read_callee(self, stream: Stream) -> Reading[None]:
        def received(raw: bytes, data: bytes) -> Push:
            message = Message("MESSAGE", {"result": "MESSAGE"}, data, len(data))
            return Push(raw, Message(f"RECEIVE {self._path}", {}), message)

        return self._read(stream, received)

    def _read(self, stream: Stream, describe: Callable[[bytes, bytes], Item]) -> Reading[None]:
        """All but a message's last frame go on at once, since no peer acts on a part of one."""
        inflater, data, is_compressed = zlib.decompressobj(-15), bytearray(), False
        while True:
            flags, payload = yield from _read_frame(stream)
            if flags & 0x30 or (flags & _COMPRESSED and not self._deflates):
                raise Unreadable("a WebSocket frame uses an unknown extension")
            if not flags & _CONTROL:
                is_compressed |= bool(flags & _COMPRESSED)
                if is_compressed:
                    end = b"\0\0\xff\xff" if flags & _FINAL else b""
                    try:
                        payload = inflater.decompress(payload + end, MAX_BUFFERED_BODY + 1)
                    except zlib.error:
                        raise Unreadable("a WebSocket message is not valid `deflate`") from None
                data += payload
            if len(data) > MAX_BUFFERED_BODY:
                raise Unreadable(f"a WebSocket message was not read: {over_the_limit(MAX_BUFFERED_BODY)}")
            if flags & _CONTROL or not flags & _FINAL:
                yield Passed(stream.take())
            else:
                yield describe(stream.take(), bytes(data))
                data, is_compressed = bytearray(), False
                inflater = zlib.decompressobj(-15) if inflater.eof else inflater


def _read_frame(stream: Stream) -> Reading[tuple[int, bytes]]:
    flags, second = yield from stream.exactly(2)
    if (size := second & ~_MASKED) in _LONG_SIZES:
        size = int.from_bytes((yield from stream.exactly(_LONG_SIZES[size])))
    mask = yield from stream.exactly(4 if second & _MASKED else 0)
    payload = yield from stream.exactly(size)
    if mask:
        payload = (int.from_bytes(payload) ^ int.from_bytes((mask * (size // 4 + 1))[:size])).to_bytes(size)
    return flags, payload


PROTOCOL = Protocol("ws", HttpCodec, Traits.SESSION | Traits.MULTIPLEXED)
