"""How values are shown, and the ways in which evaluating an expression goes wrong."""

import json

from cyberlab.errors import suggestion
from cyberlab.matching import MISSING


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
    if isinstance(container, dict):
        return Absent(f"there is no `{key}`", suggestion(str(key), container))
    return Absent(f"there is no `{key}` in {shown(container)}")


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shown(value: object) -> str:
    """For a message. It is never cut short here, because half a secret could no longer be masked."""
    return "nothing" if value is MISSING else json.dumps(value, ensure_ascii=False, default=repr)
