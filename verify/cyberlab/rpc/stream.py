"""Frames on the one stream between the runner and the supervisor: a length, then MessagePack."""

import asyncio
from collections.abc import AsyncIterator
from typing import Generic, TypeVar, get_args

import msgspec

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.types import StrictStruct

MAX_FRAME = 256 * 1024 * 1024

T = TypeVar("T")
R = TypeVar("R")

_encode = msgspec.msgpack.Encoder().encode


class Call(StrictStruct, Generic[R], tag=True, array_like=True):
    """What one side asks of the other. It names the type of its result."""

    @classmethod
    def result_type(cls) -> type[R]:
        kind: type[R] = get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]
        return kind


def encode(message: object) -> bytes:
    try:
        return _encode(message)
    except (OverflowError, UnicodeError, TypeError) as error:
        raise CouldNotRun(f"a value cannot be sent to or from the lab: {error}") from None


def frame(message: object) -> bytes:
    if len(body := encode(message)) > MAX_FRAME:
        raise CouldNotRun(f"a message to or from the lab is over the limit of {MAX_FRAME >> 20} MiB")
    return len(body).to_bytes(4) + body


async def frames(reader: asyncio.StreamReader, kind: type[T]) -> AsyncIterator[T]:
    """Yield each message until the other side goes away."""
    decode = msgspec.msgpack.Decoder(kind).decode
    try:
        while True:
            size = int.from_bytes(await reader.readexactly(4))
            if size > MAX_FRAME:
                raise CouldNotRun(f"the lab's stream is damaged: a frame claims {size} bytes")
            yield decode(await reader.readexactly(size))
    except (asyncio.IncompleteReadError, ConnectionError):
        return
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise CouldNotRun(f"the lab's stream is damaged: {error}") from None
