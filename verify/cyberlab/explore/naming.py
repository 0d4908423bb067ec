"""Names for exchanges that hold in every run of a play: link, method, masked path and ordinal."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from cyberlab.lab.messages import Exchange, Match, Moment
from cyberlab.matching import path_matches

_VERSION = re.compile(r"v[0-9.]+((alpha|beta)[0-9]*)?")

_Prefix = tuple[str, ...]
"""A link, then the first segments of a masked path."""


class Place(NamedTuple):
    link: str
    method: str
    path: str
    nth: int

    def __str__(self) -> str:
        return f"{self.link} {self.method} {self.path} #{self.nth}"

    @property
    def moment(self) -> Moment:
        return Moment(self.link, Match(self.method, self.path), self.nth)


class Names:
    """A segment of a path is masked if it has a digit and is no version, or if it varied between two runs."""

    def __init__(self, one_run: Iterable[Exchange], another: Iterable[Exchange]) -> None:
        self._constants: dict[_Prefix, set[str]] = {}
        """Where segments vary: those that did not."""
        runs = [{_segments(exchange) for exchange in run} for run in (one_run, another)]
        for depth in range(1, max((len(path) for run in runs for path in run), default=0)):
            ours, theirs = (self._segments_at(depth, run) for run in runs)
            for prefix in ours.keys() & theirs.keys():
                if ours[prefix] - theirs[prefix] and theirs[prefix] - ours[prefix]:
                    self._constants[prefix] = ours[prefix] & theirs[prefix]

    def places(self, exchanges: Sequence[Exchange]) -> list[Place]:
        """The ordinal counts all that the masked path matches, as a fault's `nth` does."""
        paths = [_segments(exchange) for exchange in exchanges]
        masked = ["/".join(self._mask(path)[1:]) for path in paths]
        patterns: dict[tuple[str, str], set[str]] = defaultdict(set)
        for exchange, pattern in zip(exchanges, masked, strict=True):
            patterns[exchange.link, exchange.method].add(pattern)
        seen: Counter[tuple[str, str, str]] = Counter()
        places = []
        for exchange, path, own in zip(exchanges, paths, masked, strict=True):
            kind, whole = (exchange.link, exchange.method), "/".join(path[1:])
            seen.update((*kind, pattern) for pattern in patterns[kind] if path_matches(pattern, whole))
            places.append(Place(*kind, own, seen[(*kind, own)]))
        return places

    def _segments_at(self, depth: int, run: Iterable[tuple[str, ...]]) -> dict[_Prefix, set[str]]:
        found: dict[_Prefix, set[str]] = defaultdict(set)
        for path in run:
            if len(path) > depth:
                found[self._mask(path[:depth])].add(path[depth])
        return found

    def _mask(self, path: Sequence[str]) -> _Prefix:
        masked: _Prefix = (path[0],)
        for segment in path[1:]:
            is_numbered = any(map(str.isdigit, segment)) and not _VERSION.fullmatch(segment)
            varies = masked in self._constants and segment not in self._constants[masked]
            masked += ("*" if is_numbered or varies else segment,)
        return masked


def _segments(exchange: Exchange) -> tuple[str, ...]:
    return (exchange.link, *unquote(exchange.target.partition("?")[0]).split("/"))
