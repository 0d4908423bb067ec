"""How an expected value is compared with what came: one rule for checks and for fault matches."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

MAX_DEPTH = 64


class _Missing:
    def __repr__(self) -> str:
        return "nothing"


MISSING = _Missing()


class Repeated(list[str]):
    """The values of a repeated header or parameter. Text equals it, or is in it, if that holds for any one."""

    def __eq__(self, other: object) -> bool:
        return other in (*self, ", ".join(self)) if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __contains__(self, part: object) -> bool:
        return isinstance(part, str) and part in ", ".join(self)


class Difference(NamedTuple):
    path: tuple[str | int, ...]
    expected: object
    actual: object


def differences(expected: object, actual: object, path: tuple[str | int, ...] = ()) -> Iterator[Difference]:
    """Mappings match as subsets, lists by length and position, and types exactly: 1 is not 1.0 or true."""
    if isinstance(expected, Mapping) and isinstance(actual, Mapping):
        for key, value in expected.items():
            yield from differences(value, actual.get(key, MISSING), (*path, key))
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from differences(*pair, (*path, index))
    elif expected != actual or (type(expected) is not type(actual) and type(actual) is not Repeated):
        yield Difference(path, expected, actual)


def matches(expected: object, actual: object) -> bool:
    return next(differences(expected, actual), None) is None


def json_in(text: str | bytes | None) -> Any:
    """Return the text as data, or `None` if it is not JSON or nests deeper than the limit."""
    try:
        data = msgspec.json.decode(text) if text else None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    if len(text or "") <= 2 * MAX_DEPTH:
        return data
    level: list[Any] = [data] if type(data) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        if not level:
            break
        inner = (each.values() if type(each) is dict else each for each in level)
        level = [item for items in inner for item in items if type(item) in (dict, list)]
    return None if level else data


def path_matches(pattern: str, path: str) -> bool:
    """`*` stands for any part of one segment, and `**` for anything."""
    return _glob(pattern).fullmatch(path) is not None if "*" in pattern else pattern == path


@lru_cache(maxsize=1024)
def _glob(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"(\*+)", pattern)
    pieces = ("[^/]*" if part == "*" else ".*" if "*" in part else re.escape(part) for part in parts)
    return re.compile("".join(pieces), re.DOTALL)
