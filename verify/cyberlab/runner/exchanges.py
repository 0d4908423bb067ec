"""`exchanges()`. It raises an error if traffic may have passed unseen or unread, since `== []` would hold."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any

import msgspec

from cyberlab.model import gaps
from cyberlab.model.errors import suggestion
from cyberlab.model.events import Phase, UnreadTraffic
from cyberlab.model.faults import FaultName
from cyberlab.model.history import History
from cyberlab.model.messages import Unread
from cyberlab.model.queries import LinkQueries, View
from cyberlab.model.types import Json, StrictStruct
from cyberlab.playbook.sandbox import plain
from cyberlab.playbook.values import Absent, Invalid


class _Request(StrictStruct):
    headers: dict[str, str | list[str]] = msgspec.field(default_factory=dict)
    json: Json = None
    text: str = ""
    size: int = 0
    sha256: str = ""


class _Reply(_Request):
    status: int = 0
    result: str = ""


class _Filters(StrictStruct):
    method: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z-]+\Z")] = "GET"
    path: str = "**"
    operation: str = "**"
    query: dict[str, str | list[str]] = msgspec.field(default_factory=dict)
    status: int | None = None
    delivered: bool = False
    fault: FaultName | None = None
    phase: Phase = "tasks"
    request: _Request = msgspec.field(default_factory=_Request)
    reply: _Reply | None = None


class Exchanges:
    def __init__(self, history: History, direct: Collection[str]) -> None:
        """`direct` are the links whose caller has the callee's own address too."""
        self._history = history
        self._direct = direct
        self._links: dict[str, LinkQueries] = {}

    def on(self, link: str, given: Mapping[str, Any]) -> list[View]:
        filters = _checked(given)
        if self._history.overflow:
            raise Unread(self._history.overflow)
        if link in self._direct:
            raise Unread(gaps.direct(link).problem)
        for event in self._history.of(UnreadTraffic):
            if event.link == link:
                raise Unread(gaps.unread(event).problem)
        if link not in self._links:
            self._links[link] = LinkQueries(self._history, link)
        return self._links[link].select(filters)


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
    if re.search(r"\?\w+=|%[0-9A-F]{2}", typed.path):
        hint = "Write it without escapes, and give its parameters as `query`."
        raise Invalid(f"`{typed.path}` is not a path as an exchange has it", hint)
    if "method" in filters:
        filters["method"] = typed.method.upper()
    return filters


def _holds_null(value: object) -> bool:
    """A null where a value is wanted comes from data that is missing, not from a mistake in the playbook."""
    return value is None or (isinstance(value, dict) and any(map(_holds_null, value.values())))
