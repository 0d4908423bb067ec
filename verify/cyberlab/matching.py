"""How an expected value is compared with what came: one rule for checks and for fault matches."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple


class _Missing:
    def __repr__(self) -> str:
        return "nothing"


MISSING = _Missing()


class Difference(NamedTuple):
    path: tuple[str | int, ...]
    expected: object
    actual: object


def differences(expected: object, actual: object, path: tuple[str | int, ...] = ()) -> Iterator[Difference]:
    """Mappings match as subsets, lists by length and position, and types exactly: 1 is not 1.0 or true."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            yield from differences(value, actual.get(key, MISSING), (*path, key))
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from differences(*pair, (*path, index))
    elif type(expected) is not type(actual) or expected != actual:
        yield Difference(path, expected, actual)


def matches(expected: object, actual: object) -> bool:
    return next(differences(expected, actual), None) is None


def path_matches(pattern: str, path: str) -> bool:
    """`*` stands for any part of one segment, and `**` for anything."""
    return _glob(pattern).fullmatch(path) is not None


@lru_cache(maxsize=1024)
def _glob(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"(\*+)", pattern)
    return re.compile("".join("[^/]*" if p == "*" else ".*" if "*" in p else re.escape(p) for p in parts))
