"""Canonical JSON and the keyed chain. Pure: it takes bytes and a key, and does no I/O.

A chain is valid when:

1. its records are numbered 1, 2, 3, ... with no gap;
2. each record's MAC covers its number, its stored bytes and the MAC before it;
3. it passes through every position that is known from elsewhere, such as its sealed anchor.
"""

import hashlib
import hmac
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

FORMAT_VERSION = 1

_encode = json.JSONEncoder(sort_keys=True, ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def canonical(value: object) -> bytes:
    """The one serialisation that digests cover. It is Python's, not RFC 8785."""
    return _encode(value).encode()


def digest(value: object) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


class ChainViolation(Exception):
    """The chain is not what its key holder wrote."""


class RecordAltered(ChainViolation):
    def __init__(self, sequence: int) -> None:
        super().__init__(
            f"record {sequence} does not match its MAC: it was edited or moved, or the key is wrong"
        )


class RecordOutOfPlace(ChainViolation):
    def __init__(self, expected: int, found: int) -> None:
        super().__init__(f"record {expected} is missing or out of order: record {found} stands in its place")


class ChainCutShort(ChainViolation):
    def __init__(self, length: int, known: int) -> None:
        super().__init__(f"the chain ends at record {length}, but is known to reach record {known}")


class ChainForked(ChainViolation):
    def __init__(self, sequence: int) -> None:
        super().__init__(f"record {sequence} is not the record known to stand there")


class SealBroken(ChainViolation):
    def __init__(self) -> None:
        super().__init__("the length and head do not match their seal: they were edited, or the key is wrong")


class Malformed(ChainViolation):
    """The bytes are not a chain at all."""


class Position(NamedTuple):
    length: int
    head: str


GENESIS = Position(0, "0" * 64)


class Anchor(NamedTuple):
    """A position with its own MAC, the seal. It is stored apart from the records, so missing ones show."""

    position: Position
    seal: str


Entry = tuple[int, str, bytes]
"""A record as stored: its sequence number, its MAC and its canonical bytes."""


class Key:
    """HMAC-SHA256 under one secret. Each use has its own prefix, so no MAC can stand in for another."""

    def __init__(self, secret: str) -> None:
        self._keyed = hmac.new(secret.encode(), digestmod="sha256")

    def link(self, sequence: int, previous: str, body: bytes) -> str:
        return self._mac(b"record\n%d\n%b\n%b" % (sequence, previous.encode(), body))

    def anchor(self, position: Position) -> Anchor:
        return Anchor(position, self._mac(b"head\n%d\n%b" % (position.length, position.head.encode())))

    def unseal(self, anchor: Anchor) -> Position:
        if not same(self.anchor(anchor.position).seal, anchor.seal):
            raise SealBroken
        return anchor.position

    def sign(self, message: object) -> str:
        return self._mac(b"message\n" + canonical(message))

    def _mac(self, data: bytes) -> str:
        mac = self._keyed.copy()
        mac.update(data)
        return mac.hexdigest()


def same(one: str, other: str) -> bool:
    """Compare in constant time."""
    return hmac.compare_digest(one.encode(), other.encode())


def verify(
    key: Key, entries: Iterable[Entry], known: Iterable[Position] = (), start: Position = GENESIS
) -> Position:
    """Check a chain, or its part after `start`, in one pass and constant memory. Return where it ends."""
    known_heads: dict[int, str] = {}
    for position in known:
        if known_heads.setdefault(*position) != position.head:
            raise ChainForked(position.length)
    length, head = start
    for sequence, mac, body in entries:
        length += 1
        if sequence != length:
            raise RecordOutOfPlace(length, sequence)
        head = key.link(sequence, head, body)
        if not same(head, mac):
            raise RecordAltered(sequence)
        if known_heads.get(sequence, head) != head:
            raise ChainForked(sequence)
    if length < (furthest := max(known_heads, default=0)):
        raise ChainCutShort(length, furthest)
    return Position(length, head)


# A history is one JSON document with one record to a line, so that it streams in both directions and a
# reader gets each record's exact bytes without parsing them.

_OPENING = re.compile(
    rb'\{"format_version":(\d{1,9}),"length":(\d{1,18}),"head":"(\w*)","seal":"(\w*)","records":\[\n'
)
_RECORD = re.compile(rb'\{"sequence":(\d{1,18}),"mac":"(\w{64})","record":(.*)\},?\n')
_CLOSING = b"]}\n"


def write_history(anchor: Anchor, entries: Iterable[Entry]) -> Iterator[bytes]:
    (length, head), seal = anchor
    opening = b'{"format_version":%d,"length":%d,"head":"%b","seal":"%b","records":['
    yield opening % (FORMAT_VERSION, length, head.encode(), seal.encode())
    separator = b"\n"
    for sequence, mac, body in entries:
        yield b'%b{"sequence":%d,"mac":"%b","record":%b}' % (separator, sequence, mac.encode(), body)
        separator = b",\n"
    yield b"\n" + _CLOSING


def read_history(lines: Iterable[bytes]) -> tuple[Anchor, Iterator[Entry]]:
    lines = iter(lines)
    opening = _OPENING.fullmatch(next(lines, b""))
    if not opening:
        raise Malformed("line 1 is not the opening of a history")
    if int(opening[1]) != FORMAT_VERSION:
        raise Malformed(f"format version {int(opening[1])} is unknown to this release")
    return Anchor(Position(int(opening[2]), opening[3].decode()), opening[4].decode()), _read_records(lines)


def _read_records(lines: Iterator[bytes]) -> Iterator[Entry]:
    for number, line in enumerate(lines, start=2):
        if record := _RECORD.fullmatch(line):
            yield int(record[1]), record[2].decode(), record[3]
        elif line == _CLOSING and next(lines, None) is None:
            return
        else:
            raise Malformed(f"line {number} is not a record")
    raise Malformed("the history is cut off before its closing line")
