"""Reads typed JSON from untrusted files."""

from typing import TypeVar

import msgspec

from cyberlab.evidence.refusals import Malformed, UnknownFormat

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format_version: int


def decode(name: str, data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except (ValueError, RecursionError) as error:
        raise Malformed(f"{name} cannot be read: {error}") from None


def check_version(name: str, data: bytes, known: int) -> None:
    if (version := decode(name, data, _Versioned).format_version) != known:
        raise UnknownFormat(name, version)


def pretty(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
