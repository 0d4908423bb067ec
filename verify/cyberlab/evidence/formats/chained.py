"""A keyed chain of records, with its sealed length and head."""

import itertools
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO

from cyberguard import chain
from cyberlab.evidence.formats.base import Broken, UnknownVersion

MAX_RECORD = 16 * 1024 * 1024

_VERSION = re.compile(rb'\{"format_version":(\d{1,9}),')


def read_history(file: IO[bytes]) -> tuple[chain.Anchor, Iterator[chain.Entry]]:
    lines = iter(partial(file.readline, MAX_RECORD), b"")
    opening = next(lines, b"")
    if (version := _VERSION.match(opening)) and int(version[1]) != chain.FORMAT_VERSION:
        raise UnknownVersion(int(version[1]))
    return chain.read_history(itertools.chain([opening], lines))


def check_chain(
    anchor: chain.Anchor, entries: Iterable[chain.Entry], key: str | None, known: Iterable[chain.Position]
) -> int:
    """Return its length, if it ends where its anchor says. With the key, its MACs and seal are checked."""
    if key is None:
        end = _follow(entries, [anchor.position, *known])
    else:
        keyed = chain.Key(key)
        end = chain.verify(keyed, entries, [keyed.unseal(anchor), *known])
    if end != anchor.position:
        raise Broken(f"record {anchor.position.length + 1} lies beyond the sealed length")
    return end.length


def _follow(entries: Iterable[chain.Entry], known: list[chain.Position]) -> chain.Position:
    """Check what can be seen without the key: the numbering, and which MAC stands where."""
    places, wanted = {position.length for position in known}, sorted(set(known))
    length, head = chain.GENESIS
    seen = {length: head}
    for length, (sequence, head, _) in enumerate(entries, start=1):
        if sequence != length:
            raise chain.RecordOutOfPlace(length, sequence)
        if length in places:
            seen[length] = head
    for position in wanted:
        if position.length > length:
            raise chain.ChainCutShort(length, wanted[-1].length)
        if seen.get(position.length) != position.head:
            raise chain.ChainForked(position.length)
    return chain.Position(length, head)
