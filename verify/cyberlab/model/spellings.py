"""The ways in which a program may write a value, and a search for any of many values at once."""

import base64
import html
import json
import re
import sys
from collections.abc import Iterator
from itertools import compress, count
from typing import NamedTuple
from urllib.parse import quote, quote_plus

SHORTEST = 4
DISTINCT = 8
"""A shorter spelling counts only as a whole word, since it may be part of another by chance."""

_SHORTEST_LINE = 16
_LONGEST = 4096
_NEEDS_NO_ESCAPE = re.compile(r"[\w.-]*", re.ASCII)
_START_OF_WORD = re.compile(rb"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})")
_HTML_SAFE = {ord(character): f"\\u{ord(character):04x}" for character in "<>&"}


class Span(NamedTuple):
    start: int
    end: int
    label: str


class Spellings:
    """Finds any of many values, in time that does not grow with their number.

    The text is read as 4-byte words. Wherever a long spelling occurs, one of its first four words is aligned
    with those. Only for short spellings is the text read at the other three alignments too.
    """

    def __init__(self) -> None:
        self._labels: dict[bytes, str] = {}
        self._places: dict[int, set[tuple[int, int]]] = {}
        """For a word: its offset in each spelling that has it, and that spelling's length."""
        self._alignments = 0

    def add(self, value: str, label: str) -> None:
        for spelling in {piece for whole in _spellings_of(value) for piece in _pieces(whole)}:
            if len(spelling) >= SHORTEST:
                is_long = len(spelling) >= DISTINCT
                self._labels[spelling] = label
                self._alignments = max(self._alignments, 1 if is_long else 4)
                for offset in range(4 if is_long else 1):
                    word = int.from_bytes(spelling[offset : offset + 4], sys.byteorder)
                    self._places.setdefault(word, set()).add((offset, len(spelling)))

    def found_in(self, data: bytes) -> Iterator[Span]:
        for shift in range(self._alignments):
            words = _words(data, shift)
            for index in compress(count(), map(self._places.__contains__, words)):
                for offset, length in self._places[words[index]]:
                    start = shift + 4 * index - offset
                    end = start + length
                    label = self._labels.get(data[start:end]) if start >= 0 and end <= len(data) else None
                    if label and (length >= DISTINCT or _is_a_word(data, start, end)):
                        yield Span(start, end, label)

    def rest_at_start_of(self, data: bytes) -> Span | None:
        """Find what is left of a value whose beginning was cut off with what came before the data."""
        rests = (
            Span(0, len(spelling) - start, label)
            for spelling, label in self._labels.items()
            for start in _positions(data[:SHORTEST], spelling)
            if data.startswith(spelling[start:])
        )
        return max(rests, default=None) if len(data) >= SHORTEST else None


def _pieces(spelling: bytes) -> list[bytes]:
    """A huge value is looked for in pieces, which bounds the cost of one comparison."""
    parts = len(spelling) // _LONGEST + 1
    return [spelling[n * len(spelling) // parts : (n + 1) * len(spelling) // parts] for n in range(parts)]


def _positions(part: bytes, whole: bytes) -> Iterator[int]:
    position = 0
    while (position := whole.find(part, position + 1)) > 0:
        yield position


def _words(data: bytes, start: int) -> memoryview:
    return memoryview(data)[start : start + max(len(data) - start, 0) // 4 * 4].cast("I")


def _is_a_word(data: bytes, start: int, end: int) -> bool:
    return bool(_START_OF_WORD.match(data, start)) and not data[end : end + 1].isalnum()


def _spellings_of(value: str) -> set[bytes]:
    raw = value.encode(errors="replace")
    value = raw.decode()
    forms = {value, *_in_base64(raw)}
    if not _NEEDS_NO_ESCAPE.fullmatch(value):
        in_url = {quote(value), quote(value, safe=""), quote(value, safe="!*'()"), quote_plus(value)}
        forms |= in_url | {re.sub("%..", lambda escape: escape[0].lower(), form) for form in in_url}
        forms |= {repr(value)[1:-1], repr(raw)[2:-1], html.escape(value), value.replace("'", "''")}
        forms.add(raw.decode("latin-1"))  # which is how a header is read
        for _ in range(2):  # a message that shows JSON is itself stored as JSON
            forms |= {json.dumps(form, ensure_ascii=plain)[1:-1] for form in forms for plain in (True, False)}
        in_json = json.dumps(value, ensure_ascii=False)[1:-1]
        forms |= {in_json.translate(_HTML_SAFE), in_json.replace("/", "\\/")}
        lines = map(str.strip, value.splitlines())  # which a log may show apart, as those of a private key
        forms |= {line for line in lines if len(line) >= _SHORTEST_LINE and not line.startswith("-----")}
    return {form.encode() for form in forms}


def _in_base64(value: bytes) -> Iterator[str]:
    """Wherever a value stands in what was encoded, its whole groups read as one of these."""
    groups = (value[start : start + (len(value) - start) // 3 * 3] for start in range(3))
    for group in (value, *groups):
        if len(encoded := base64.b64encode(group).decode()) >= DISTINCT:
            yield from (encoded, base64.urlsafe_b64encode(group).decode(), quote(encoded, safe=""))
