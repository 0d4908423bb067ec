"""Finds the retry of a request, and what differs between the two."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from cyberlab.explore.causes.calls import Call, Kind, Run, leaves, shortened
from cyberlab.model.explanation import Change, Retry
from cyberlab.model.matching import json_in
from cyberlab.model.messages import values_of

_KEY = re.compile(r"idempoten|dedup|client.?token|message.?id", re.IGNORECASE)
"""The names under which a caller lets its callee recognise a repeat."""
_PER_ATTEMPT = re.compile(r".*timeout.*|(.*-)?date|trace(parent|state)|(x-)?b3(-.*)?", re.IGNORECASE)
"""Headers that change with every attempt, and so explain nothing."""
_MOST_COMPARED = 50
_MOST_CHANGES = 8
_MOST_NAMED = 2


class _Part(NamedTuple):
    name: str
    is_header: bool = False
    position: int = 0
    """Tells apart the parts whose names were cut to the same text."""

    @property
    def is_key(self) -> bool:
        return _KEY.search(self.name) is not None


class Pair:
    """Two requests of one kind. They are compared masked, which still shows whether two values are equal."""

    def __init__(self, run: Run, first: Call, again: Call) -> None:
        self.first, self.again = first, again
        self._before, self._after = _parts(run, first), _parts(run, again)
        parts = self._before | self._after
        changed = (part for part in parts if self._before.get(part) != self._after.get(part))
        self._changed = sorted(changed, key=lambda part: (not part.is_key, part.is_header))
        self._key = next((part for part in [*self._changed, *parts] if part.is_key), None)
        self.distance = sum(not (part.is_header or part.is_key) for part in self._changed)
        """How many parts of what it asks for are different."""
        self._is_known = not (_is_withheld(first) or _is_withheld(again))
        self.is_repeat = self._is_known and not self.distance

    @property
    def are_accepted_writes(self) -> bool:
        return bool(self.again.is_write and self.first.accepted and self.again.accepted)

    @property
    def of_key(self) -> str:
        """What became of its idempotency key, if it has one."""
        if not self._key:
            return ""
        return f" with {'a different' if self._key in self._changed else 'the same'} {self._key.name}"

    @property
    def of_changes(self) -> str:
        names = [part.name for part in self._changed if self._is_worth_naming(part)]
        if not names:
            return self.of_key
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        listed = (", " if more else " and ").join(names[:_MOST_NAMED]) + more
        return f"{self.of_key} and a different {listed}" if self._key else f" with a different {listed}"

    def _is_worth_naming(self, part: _Part) -> bool:
        return not (part.is_key or (part.is_header and (self._key or _PER_ATTEMPT.fullmatch(part.name))))

    def as_retry(self) -> Retry | None:
        if not self._is_known:
            return None
        changes = [
            Change(part.name, *_where_they_differ(self._before.get(part), self._after.get(part)))
            for part in self._changed[:_MOST_CHANGES]
        ]
        return Retry(self.first.exchange.number, self.again.exchange.number, changes)


def next_like(run: Run, call: Call) -> Pair | None:
    """Of the later calls of its kind, take the one that is most like it."""
    pairs = (Pair(run, call, later) for later in run.neighbours(call)[1])
    return min(pairs, key=lambda pair: pair.distance, default=None)


def last_like(run: Run, call: Call) -> Pair | None:
    """Of the earlier calls of its kind that were accepted, take the one that is most like it."""
    pairs = (Pair(run, earlier, call) for earlier in run.neighbours(call)[0] if earlier.accepted)
    return min(pairs, key=lambda pair: pair.distance, default=None)


def has_repeats(run: Run, kind: Kind) -> bool:
    pairs = (last_like(run, call) for call in run.by_kind.get(kind, [])[:_MOST_COMPARED])
    return any(pair and pair.is_repeat for pair in pairs)


def _is_withheld(call: Call) -> bool:
    """Say whether nothing shows what it asks for. A gRPC login has a digest of zeros."""
    return call.exchange.is_hidden or not call.exchange.request.digest.strip("0")


_KNOWN_PARTS: WeakKeyDictionary[Call, dict[_Part, str]] = WeakKeyDictionary()


def _parts(run: Run, call: Call) -> dict[_Part, str]:
    if call not in _KNOWN_PARTS:
        parts, seen = {}, Counter[_Part]()
        for part, value in _masked_parts(run, call):
            parts[part._replace(position=seen[part])] = value
            seen[part] += 1
        _KNOWN_PARTS[call] = parts
    return _KNOWN_PARTS[call]


def _masked_parts(run: Run, call: Call) -> Iterator[tuple[_Part, str]]:
    request, masker = call.exchange.request, run.masker
    if call.exchange.is_hidden:
        return
    fields = masker.data(request.fields)
    yield _Part("path" if "path" in fields else "name"), fields.get("path") or masker.text(request.operation)
    for name, value in fields.get("headers", {}).items():
        if name != "content-length":
            yield _Part(shortened(name.title()), is_header=True), ", ".join(values_of(value))
    for name, value in fields.get("query", {}).items():
        yield _Part(shortened(f"query.{name}")), ", ".join(values_of(value))
    if request.unread:
        yield _Part("body"), f"sha256 {request.digest}"
    elif isinstance(data := json_in(request.body), dict | list):
        yield from ((_Part(name), value) for name, value in leaves(masker.data(data)))
    elif request.body:
        yield _Part("body"), masker.raw(request.body).decode(errors="backslashreplace")


def _where_they_differ(before: str | None, after: str | None) -> tuple[str | None, str | None]:
    """Leave out a long start that the two share."""
    pairs = enumerate(zip(before or "", after or "", strict=False))
    shared = next((at for at, (one, other) in pairs if one != other), min(len(before or ""), len(after or "")))
    start, mark = (shared - 20, "…") if shared > 60 else (0, "")
    return before and shortened(mark + before[start:]), after and shortened(mark + after[start:])
