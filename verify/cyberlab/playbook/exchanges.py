"""The filters of `exchanges()`. One that nothing could match is refused, since `== []` would always hold."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import msgspec

from cyberlab.errors import suggestion
from cyberlab.lab.messages import MAX_TRACED_BODY, FaultKind, Shape
from cyberlab.matching import matches, path_matches
from cyberlab.playbook.sandbox import plain
from cyberlab.playbook.values import Absent, Invalid

View = dict[str, Any]


class _Message(Shape):
    status: int | None = None
    headers: dict[str, str] | None = None
    json: Any = None
    text: str | None = None
    size: int = 0
    sha256: str = ""


class _Filters(Shape):
    method: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z-]+\Z")] = "GET"
    path: str = "**"
    query: dict[str, str] | None = None
    status: int | None = None
    delivered: bool = False
    fault: FaultKind | None = None
    phase: Literal["start", "setup", "pre_tasks", "tasks", "recover", "invariants"] = "tasks"
    request: _Message | None = None
    reply: _Message | None = None


def select(exchanges: Iterable[View], given: Mapping[str, Any]) -> list[View]:
    filters = _checked(given)
    pattern = filters.pop("path", "**")
    bodies = {
        side: {key: filters[side].pop(key) for key in filters[side].keys() & {"json", "text"}}
        for side in ("request", "reply")
        if filters.get(side)
    }
    found = [each for each in exchanges if path_matches(pattern, each["path"]) and matches(filters, each)]
    if any(wanted and "sha256" in each[side] for side, wanted in bodies.items() for each in found):
        limit = f"{MAX_TRACED_BODY >> 10} KiB"
        raise Invalid(f"exchanges() cannot filter by a body over the limit of {limit}, which is not kept")
    return [each for each in found if matches(bodies, each)]


def _checked(given: Mapping[str, Any]) -> dict[str, Any]:
    for name in given.keys() - _Filters.__struct_fields__:
        raise Invalid(f"exchanges() has no filter `{name}`", suggestion(name, _Filters.__struct_fields__))
    filters: dict[str, Any] = plain(given)
    try:
        typed = msgspec.convert(filters, _Filters)
    except msgspec.ValidationError as error:
        problem = f"no exchange could match this filter: {error}".replace("$.", "")
        raise (Absent if "got `null`" in problem else Invalid)(problem) from None
    if not typed.path.startswith(("/", "*")):
        raise Invalid(f"no exchange could match the path `{typed.path}`", "Start it with `/` or `**`.")
    if "method" in filters:
        filters["method"] = typed.method.upper()
    for side in ("request", "reply"):
        if headers := (filters.get(side) or {}).get("headers"):
            filters[side]["headers"] = {name.lower(): value for name, value in headers.items()}
    return filters
