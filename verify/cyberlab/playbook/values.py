"""How values are shown, and the ways in which evaluating an expression goes wrong."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from cyberlab.model.errors import suggestion
from cyberlab.model.matching import MISSING
from cyberlab.model.messages import readable


class Invalid(Exception):
    """The expression is at fault, whatever the services did."""

    def __init__(self, problem: str, hint: str = "") -> None:
        super().__init__(problem)
        self.hint = hint


class Absent(Invalid):
    """The data is not as the expression takes it to be. In a check, that is a failure."""


class Unmet(Invalid):
    """The run has not brought about what the expression needs, such as a variable that a later task sets."""


def missing(container: object, key: object) -> Absent:
    if isinstance(container, Mapping):
        return Absent(f"there is no `{key}`", suggestion(str(key), container))
    return Absent(f"there is no `{key}` in {shown(container)}")


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=partial(_as_data, dict))


def as_text(value: object) -> str:
    return value if isinstance(value, str) else as_json(value)


def shown(value: object) -> str:
    """Word a value for a message. It is not cut short here, because half a secret cannot be masked."""
    return "nothing" if value is MISSING else json.dumps(value, ensure_ascii=False, default=_as_shown)


def _as_data(read: Callable[[Mapping[str, Any]], object], value: object) -> object:
    return read(value) if isinstance(value, Mapping) else repr(value)


_as_shown = partial(_as_data, readable)
