"""Finds the exchanges on a link that fit some filters, without looking at all of them each time.

A question that was asked before goes on from where it left off. A new one starts from an index: of the values
that its filters want, the one that the fewest exchanges have.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from cyberlab.model.history import History
from cyberlab.model.matching import MISSING, Repeated, matches, path_matches
from cyberlab.model.messages import Message, Unread
from cyberlab.model.views import exchange_view

T = TypeVar("T")
View = dict[str, Any]

GLOBS = ("path", "operation")

_REMEMBERED = 64
_Place = tuple[str | int, ...]
"""The keys that lead to a value in a view. A number is the position of a segment in a path."""


@dataclass
class _Index:
    position: int = 0
    numbers: dict[int | None, set[int]] = field(default_factory=lambda: defaultdict(set))
    """By the hash of a value, the exchanges that have had it. Under `None`, those whose value is unread."""


@dataclass
class _Answer:
    position: int
    found: dict[int, View]


class LinkQueries:
    def __init__(self, history: History, link: str) -> None:
        self._history = history
        self._link = link
        self._position = 0
        self._views: dict[int, View] = {}
        self._unnamed: Message | None = None
        self._indexes: dict[object, _Index] = {}
        self._answers: dict[object, _Answer] = {}

    def select(self, filters: Mapping[str, Any]) -> list[View]:
        """Raises `Unread` if the answer depends on a body that was not read."""
        changes = self._history.changes(self._link)
        for number in dict.fromkeys(changes[self._position :]):
            self._views[number] = exchange_view(exchange := self._history.exchange(number))
            if exchange.request.may_hide_a_call:
                self._unnamed = exchange.request
        self._position = len(changes)
        if self._unnamed and "operation" in filters:
            self._unnamed.require_operation(filters["operation"])
        answer = _remembered(self._answers, repr(filters), lambda: _Answer(0, {}))
        numbers = {*changes[answer.position :]} if answer.position else self._candidates(filters)
        found, is_in_order = answer.found, True
        for number, fits in [(each, _fits(self._views[each], filters)) for each in sorted(numbers)]:
            if fits:
                is_in_order &= number in found or number > next(reversed(found), 0)
                found[number] = self._views[number]
            else:
                found.pop(number, None)
        answer.position, answer.found = self._position, found if is_in_order else dict(sorted(found.items()))
        return list(answer.found.values())

    def _candidates(self, filters: Mapping[str, Any]) -> set[int]:
        choices = []
        for place, value in _wanted(filters, ()):
            index = _remembered(self._indexes, place, _Index)
            for number in {*self._history.changes(self._link)[index.position :]}:
                for key in _keys(self._views[number], place):
                    index.numbers[key].add(number)
            index.position = self._position
            choices.append((index.numbers.get(hash(value), set()), index.numbers[None]))
        if not choices:
            return {*self._views}
        return set().union(*min(choices, key=lambda sets: sum(map(len, sets))))


def _remembered(memory: dict[object, T], key: object, make: Callable[[], T]) -> T:
    memory[key] = memory.pop(key) if key in memory else make()
    if len(memory) > _REMEMBERED:
        del memory[next(iter(memory))]
    return memory[key]


def _wanted(value: object, place: _Place) -> Iterator[tuple[_Place, object]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _wanted(item, (*place, key))
    elif len(place) == 1 and place[0] in GLOBS:
        segments = str(value).partition("**")[0].split("/")[: -1 if "**" in str(value) else None]
        yield from (((*place, position), each) for position, each in enumerate(segments) if "*" not in each)
    elif not isinstance(value, list):
        yield place, value


def _keys(view: View, place: _Place) -> list[int | None]:
    value: Any = view
    try:
        for step in place:
            if isinstance(step, int):
                return [*map(hash, str(value).split("/")[step : step + 1])]
            value = value.get(step, MISSING) if isinstance(value, Mapping) else MISSING
    except Unread:
        return [None]
    if type(value) is Repeated:
        return [*map(hash, value), hash(", ".join(value))]
    return [] if isinstance(value, Mapping | list) else [hash(value)]


def _fits(view: View, filters: Mapping[str, Any]) -> bool:
    """A body that was not read matters only if nothing else rules its exchange out."""
    unread = None
    for key, wanted in filters.items():
        is_message = key in ("request", "reply") and wanted
        parts: list[Any] = [{name: each} for name, each in wanted.items()] if is_message else [wanted]
        for part in parts:
            try:
                if not (
                    key in view
                    and (path_matches(part, view[key]) if key in GLOBS else matches(part, view[key]))
                ):
                    return False
            except Unread as error:
                unread = error
    if unread:
        raise unread
    return True
