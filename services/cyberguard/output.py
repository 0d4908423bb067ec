"""A service's log, on standard output."""

from contextlib import suppress


def print_line(line: str) -> None:
    """Print a line of the log. A full disk or a closed pipe loses the line, and fails no request."""
    with suppress(OSError):
        print(line, flush=True)
