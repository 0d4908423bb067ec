"""The ways a command ends early. Each carries its exit code."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Stop(Exception):
    exit_code: int


class BadUsage(Stop):
    exit_code = 2


class CouldNotRun(Stop):
    """The lab, not what it judges, is in trouble. Nothing is proven either way."""

    exit_code = 3


@contextmanager
def gravest_stop() -> Iterator[None]:
    """Around a task group. `except*` will not do: before Python 3.11.4, what it raises is wrapped again."""
    try:
        yield
    except ExceptionGroup as group:
        stops = [error for error in group.exceptions if isinstance(error, Stop)]
        if len(stops) < len(group.exceptions):
            raise
        raise min(stops, key=lambda stop: stop.exit_code) from None


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the right one."""
    from difflib import get_close_matches

    valid = sorted(valid)
    if close := get_close_matches(name.lower(), valid, n=1):
        return f"Did you mean `{close[0]}`?"
    if not valid:
        return "There are none."
    return f"Valid here: {', '.join(valid[:30])}{', ...' if len(valid) > 30 else '.'}"
