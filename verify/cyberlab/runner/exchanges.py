"""`exchanges()`. Where an empty answer would not be true, it gives none, since `== []` would hold."""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any

import msgspec

from cyberlab.model import gaps
from cyberlab.model.errors import suggestion
from cyberlab.model.events import Phase, UnreadTraffic
from cyberlab.model.faults import FaultName
from cyberlab.model.history import History
from cyberlab.model.matching import matches, path_matches
from cyberlab.model.messages import Unread
from cyberlab.model.types import Json, StrictStruct
from cyberlab.model.views import exchange_view
from cyberlab.playbook.sandbox import plain
from cyberlab.playbook.values import Absent, Invalid, as_json

View = dict[str, Any]

_REMEMBERED = 64
_GLOBS = ("path", "operation")


class _Message(StrictStruct):
    status: int | None = None
    headers: dict[str, str] | None = None
    json: Json = None
    text: str | None = None
    size: int = 0
    sha256: str = ""


class _Filters(StrictStruct):
    method: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z-]+\Z")] = "GET"
    path: str = "**"
    operation: str = "**"
    query: dict[str, str] | None = None
    status: int | None = None
    delivered: bool = False
    fault: FaultName | None = None
    phase: Phase = "tasks"
    request: _Message | None = None
    reply: _Message | None = None


class Exchanges:
    """Answers each question from where it last left off, so that asking in every task stays cheap."""

    def __init__(self, history: History, direct: Collection[str]) -> None:
        """`direct` are the links whose caller has the callee's own address too."""
        self._history = history
        self._direct = direct
        self._links: dict[str, _Link] = {}

    def on(self, link: str, given: Mapping[str, Any]) -> list[View]:
        filters = _checked(given)
        if self._history.overflow:
            raise Unread(self._history.overflow)
        if link in self._direct:
            raise Unread(gaps.direct(link).problem)
        for event in self._history.of(UnreadTraffic):
            if event.link == link and (event.hides_requests or filters.keys().isdisjoint(("method", *_GLOBS))):
                raise Unread(gaps.unread(event).problem)
        if link not in self._links:
            self._links[link] = _Link(self._history, link)
        return self._links[link].select(filters)


class _Link:
    def __init__(self, history: History, link: str) -> None:
        self._history = history
        self._link = link
        self._position = 0
        self._views: dict[int, View] = {}
        self._by_path: dict[str, dict[int, View]] = {}
        self._answers: dict[str, tuple[int, dict[int, View]]] = {}

    def select(self, filters: dict[str, Any]) -> list[View]:
        changes = self._history.changes(self._link)
        for number in dict.fromkeys(changes[self._position :]):
            view = self._views[number] = exchange_view(self._history.exchange(number))
            self._by_path.setdefault(view.get("path", ""), {})[number] = view
        self._position = len(changes)
        if "*" not in (path := filters.get("path", "*")):
            return [view for view in self._by_path.get(path, {}).values() if _fits(view, filters)]
        position, found = self._answers.pop(key := as_json(filters), (0, {}))
        found = self._updated(found, sorted({*changes[position:]}), filters)
        self._answers[key] = len(changes), found
        if len(self._answers) > _REMEMBERED:
            del self._answers[next(iter(self._answers))]
        return list(found.values())

    def _updated(
        self, found: dict[int, View], numbers: Iterable[int], filters: dict[str, Any]
    ) -> dict[int, View]:
        is_in_order = True
        for number in numbers:
            if _fits(self._views[number], filters):
                is_in_order &= number in found or number > next(reversed(found), 0)
                found[number] = self._views[number]
            else:
                found.pop(number, None)
        return found if is_in_order else dict(sorted(found.items()))


def _fits(view: View, filters: dict[str, Any]) -> bool:
    """Bodies come last, so that one which was not read matters only if nothing else rules its exchange out."""
    return all(
        key in view and path_matches(wanted, view[key]) if key in _GLOBS else matches({key: wanted}, view)
        for key, wanted in filters.items()
    )


def _checked(given: Mapping[str, Any]) -> dict[str, Any]:
    for name in given.keys() - _Filters.__struct_fields__:
        raise Invalid(f"exchanges() has no filter `{name}`", suggestion(name, _Filters.__struct_fields__))
    filters: dict[str, Any] = plain(given)
    try:
        typed = msgspec.convert(filters, _Filters)
    except msgspec.ValidationError as error:
        problem = f"no exchange could match this filter: {error}".replace("$.", "")
        raise (Absent if _holds_null(filters) else Invalid)(problem) from None
    if not typed.path.startswith(("/", "*")):
        raise Invalid(f"no exchange could match the path `{typed.path}`", "Start it with `/` or `**`.")
    if "method" in filters:
        filters["method"] = typed.method.upper()
    for side in ("request", "reply"):
        if headers := (filters.get(side) or {}).get("headers"):
            filters[side]["headers"] = {name.lower(): value for name, value in headers.items()}
    return {name: filters[name] for name in _Filters.__struct_fields__ if name in filters}


def _holds_null(value: object) -> bool:
    """A null where a value is wanted comes from data that is missing, not from a mistake in the playbook."""
    return value is None or (isinstance(value, dict) and any(map(_holds_null, value.values())))
