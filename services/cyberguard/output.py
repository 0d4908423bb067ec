"""A service's log, on standard output."""

from contextlib import suppress


def say(line: str) -> None:
    """A full disk or a closed pipe costs the line, and never the work that it tells of."""
    with suppress(OSError):
        print(line, flush=True)
