"""Names for exchanges that hold in every run of a play, in whatever order concurrent requests arrive.

A name is a link, an operation with its IDs masked, the marks that tell the request from others of that
operation, and an ordinal: `worker->fleet POST /reboot [host=web] #1`. Two runs without faults show what stays
the same.
"""

import json
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from msgspec import UNSET

from cyberlab.model.credentials import is_credential_name
from cyberlab.model.faults import Traits
from cyberlab.model.history import Exchange
from cyberlab.model.match import Match
from cyberlab.model.matching import path_matches
from cyberlab.model.messages import Message, MessageView, Unread

_VERSION = re.compile(r"v[0-9.]+((alpha|beta)[0-9]*)?")
_SEPARATORS = ("", " ", ":", "/")
_PREFERENCE = ("query", "json", "segment", "headers", "sha256")
_LONGEST_MARK = 80
_NO_MARK = re.compile(r"headers (content-length .*|date .*|host .*:[0-9]+)")
"""Headers that cannot be marks. A host with a port is an address that the lab chose for this run."""

_Prefix = tuple[str, ...]
"""A link, then the first segments of a masked operation."""
_Group = tuple[str, tuple[str, ...]]
"""A link, and all the segments of a masked operation."""


class Feature(NamedTuple):
    """A part of a request that may tell it from others."""

    kind: Literal["query", "json", "segment", "headers", "sha256"]
    path: tuple[str, ...] = ()


Marks = tuple[tuple[Feature, str], ...]
"""Features with their values. Each value is JSON text, so that `1` and `true` differ."""


class Place(NamedTuple):
    """The name of one exchange."""

    link: str
    segments: tuple[str, ...]
    """The pieces of its operation, with `*` for each ID."""
    marks: Marks
    nth: int

    def __str__(self) -> str:
        said = (
            f"{'.'.join(each.path) or each.kind}={json.loads(value)}"
            for each, value in self.marks
            if each.kind != "segment"
        )
        marks = ", ".join(said)
        return f"{self.link} {self.operation}{f' [{marks}]' if marks else ''} #{self.nth}"

    @property
    def match(self) -> Match:
        wanted: dict[str, Any] = {}
        for feature, value in self.marks:
            *parents, last = feature.kind, *feature.path
            place = wanted
            for parent in parents:
                place = place.setdefault(parent, {})
            place[last] = json.loads(value)
        method, _, path = self.operation.partition(" ")
        named: dict[str, Any] = (
            {"method": method, "path": path}
            if self.segments[0].endswith(" ")
            else {"operation": self.operation}
        )
        parts = {
            "query": wanted.get("query", {}),
            "headers": wanted.get("headers", {}),
            "sha256": wanted.get("sha256"),
        }
        return Match(**named, **parts, json=wanted.get("json", UNSET))

    @property
    def operation(self) -> str:
        segments = [*self.segments]
        for feature, value in self.marks:
            if feature.kind == "segment":
                segments[int(feature.path[0])] = json.loads(value)
        return "".join(segments)


class Names:
    """Names exchanges. A segment becomes `*` if it varied between runs, or has a digit and is not a version."""

    def __init__(
        self,
        one_run: Sequence[Exchange],
        another: Sequence[Exchange],
        is_secret: Callable[[str], bool] = lambda _: False,
        reordered: Iterable[Sequence[Exchange]] = (),
    ) -> None:
        """A mark must also hold in each `reordered` run that has the same number of such requests."""
        self._is_secret = is_secret
        self._constants: dict[_Prefix, set[str]] = {}
        """For each prefix after which the segments varied between runs: those that did not."""
        runs = [{self._segments(exchange) for exchange in run} for run in (one_run, another)]
        for depth in range(2, max((len(path) for run in runs for path in run), default=0)):
            ours, theirs = (self._segments_at(depth, run) for run in runs)
            for prefix in ours.keys() & theirs.keys():
                if ours[prefix] - theirs[prefix] and theirs[prefix] - ours[prefix]:
                    self._constants[prefix] = ours[prefix] & theirs[prefix]
        first, second, *further = map(self._grouped, (one_run, another, *reordered))
        self._distinguishing: dict[_Group, list[Feature]] = {}
        for group, requests in first.items():
            alike = (run[group] for run in further if len(run.get(group, ())) == len(requests))
            self._distinguishing[group] = self._distinguishing_features(
                group, requests, second.get(group, []), *alike
            )
        self._known: dict[str, dict[Feature, set[str]]] = defaultdict(lambda: defaultdict(set))
        """By link, the values that the distinguishing features had in the first run."""
        for group, features in self._distinguishing.items():
            for request in first[group] if features else ():
                for feature, value in self._features(group, request).items():
                    if feature in features:
                        self._known[group[0]][feature].add(value)

    def places(self, exchanges: Sequence[Exchange]) -> list[Place]:
        """Name each exchange. Its ordinal counts all requests that fit its `match`, like a fault's `nth`."""
        groups = [self._group(exchange) for exchange in exchanges]
        marks = [
            self._marks(group, exchange.request) for group, exchange in zip(groups, exchanges, strict=True)
        ]
        asked: dict[_Group, set[tuple[Feature, ...]]] = defaultdict(set)
        for group, own in zip(groups, marks, strict=True):
            asked[group].add(tuple(feature for feature, _ in own))
        patterns = {group: pattern for group in asked if "*" in (pattern := "".join(group[1]))}
        seen: Counter[tuple[_Group, Marks]] = Counter()
        places = []
        for exchange, own_group, own in zip(exchanges, groups, marks, strict=True):
            link, route = exchange.link, _route(exchange.request)
            fitting = {
                each for each in patterns if each[0] == link and path_matches(patterns[each], "".join(route))
            }
            for group in fitting | ({(link, route), (link, _split(exchange.request))} & asked.keys()):
                values = self._features(group, exchange.request) if any(asked[group]) else {}
                seen.update(
                    (group, tuple((each, values.get(each, "")) for each in features))
                    for features in asked[group]
                )
            places.append(Place(*own_group, own, seen[own_group, own]))
        return places

    def _marks(self, group: _Group, request: Message) -> Marks:
        """An operation that appears only under faults borrows the features of the others on its link."""
        known = self._known.get(group[0], {})
        if not (features := self._distinguishing.get(group, [*known])):
            return ()
        values = self._features(group, request)
        return tuple((each, values[each]) for each in features if values.get(each) in known.get(each, ()))

    def _distinguishing_features(
        self, group: _Group, one_run: Sequence[Message], *others: Sequence[Message]
    ) -> list[Feature]:
        """Choose few features that had the same values in each run, and that tell the most requests apart."""
        if len(one_run) < 2:
            return []
        runs = [[self._features(group, request) for request in run] for run in (one_run, *others)]

        def distinct(features: Sequence[Feature]) -> int:
            ours, *theirs = (Counter(tuple(map(values.get, features)) for values in run) for run in runs)
            return len(ours) if all(ours == each for each in theirs) else 0

        candidates = {feature for values in runs[0] for feature in values}
        chosen: list[Feature] = []
        for each in sorted(
            candidates, key=lambda f: (f.kind == "sha256", -distinct([f]), _PREFERENCE.index(f.kind), f)
        ):
            if distinct([*chosen, each]) > distinct(chosen):
                chosen.append(each)
        return chosen

    def _features(self, group: _Group, request: Message) -> dict[Feature, str]:
        found: dict[Feature, object] = {}
        for kind in ("query", "headers"):
            pairs = request.fields.get(kind)
            for name, value in pairs.items() if isinstance(pairs, dict) else ():
                if isinstance(value, str) and not _NO_MARK.fullmatch(f"{kind} {name} {value}"):
                    found[Feature(kind, (name,))] = value
        with suppress(Unread):
            found |= {
                Feature("json", path): value
                for path, value in _leaves(MessageView(request)["json"], ())
                if path
            }
        for place, (masked, value) in enumerate(zip(group[1], self._hidden(_route(request)), strict=False)):
            if masked == "*" and "*" not in value:
                found[Feature("segment", (str(place),))] = value
        if not self._is_secret(request.body.decode(errors="replace")):  # a digest would confirm a guess
            found[Feature("sha256")] = request.digest[:12]
        texts = {feature: json.dumps(value) for feature, value in found.items()}
        return {
            feature: text
            for feature, text in texts.items()
            if len(text) <= _LONGEST_MARK
            and not (any(map(is_credential_name, feature.path)) or self._is_secret(text))
        }

    def _group(self, exchange: Exchange) -> _Group:
        return exchange.link, self._mask(self._segments(exchange))[1:]

    def _grouped(self, run: Iterable[Exchange]) -> dict[_Group, list[Message]]:
        groups: dict[_Group, list[Message]] = {}
        for exchange in run:
            requests = groups.setdefault(self._group(exchange), [])
            if Traits.PUSHED not in exchange.sent.traits:  # it is chance which poll brings the work
                requests.append(exchange.request)
        return groups

    def _segments(self, exchange: Exchange) -> tuple[str, ...]:
        return exchange.link, *self._hidden(_split(exchange.request))

    def _hidden(self, segments: Sequence[str]) -> list[str]:
        """Put `*` for each segment of a secret. One with a `/` or `:` in it spans several."""
        shown, done = [*segments], 1
        while done < len(shown) and self._is_secret("".join(shown[done:])):
            places = range(done, len(shown))
            last = places[
                bisect_left(places, True, key=lambda at: self._is_secret("".join(shown[done : at + 1])))
            ]
            first = next(at for at in range(last, 0, -1) if self._is_secret("".join(shown[at : last + 1])))
            shown[first : last + 1] = (each if each in _SEPARATORS else "*" for each in shown[first : last + 1])
            done = last + 1
        return shown

    def _segments_at(self, depth: int, run: Iterable[tuple[str, ...]]) -> dict[_Prefix, set[str]]:
        found: dict[_Prefix, set[str]] = defaultdict(set)
        for path in run:
            if len(path) > depth:
                found[self._mask(path[:depth])].add(path[depth])
        return found

    def _mask(self, path: Sequence[str]) -> _Prefix:
        masked: _Prefix = (*path[:2],)
        for segment in path[2:]:
            is_numbered = any(map(str.isdigit, segment)) and not _VERSION.fullmatch(segment)
            varies = masked in self._constants and segment not in self._constants[masked]
            masked += ("*" if is_numbered or varies or self._is_secret(segment) else segment,)
        return masked


def _split(request: Message) -> tuple[str, ...]:
    """Cut an operation into segments. An RPC's name, such as a gRPC method, holds no ID and stays whole."""
    route = _route(request)
    return route if "".join(route) == request.operation else (request.operation,)


def _route(request: Message) -> tuple[str, ...]:
    """Cut up a method and path, or else an operation, keeping the separators. A method keeps its space."""
    if "path" in request.fields:
        return tuple(re.split("(/)", f"{request.fields['method']} {request.fields['path']}"))
    return tuple(re.split("([ :/])", request.operation))


def _leaves(value: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif not isinstance(value, list):
        yield path, value
