"""Gives the lines of a service's log their times, and chooses those that a report shows. Pure."""

from bisect import bisect_left
from collections.abc import Sequence

from cyberlab.model.events import FaultEvent, Sent
from cyberlab.model.history import History
from cyberlab.runner.result import LogLine

MAX_LINES = 200
"""For each service."""

_BEFORE_A_FAULT, _AT_THE_END = 40, 60
_MOST_TIMED = 100_000
_WIDEST = 500


def timed(service: str, log: bytes, writes: Sequence[tuple[float, int]], history: History) -> list[LogLine]:
    """`log` is masked, and `writes` says of its latest pieces when each came and how many lines it ended.

    What a service says as it first starts is left out. Of too many lines, those around the first fault are
    kept, and the last ones.
    """
    sent = (event for phase, event in history.with_phases() if phase not in ("start", "setup"))
    began = next((event.at for event in sent if isinstance(event, Sent)), float("inf"))
    times = (at for at, lines in reversed(writes) if at >= began for _ in range(lines))
    texts = log.rsplit(b"\n", _MOST_TIMED + 1)[-_MOST_TIMED - 1 : -1]
    lines = [pair for pair in zip(times, reversed(texts), strict=False) if pair[1].strip()][::-1]
    if len(lines) > MAX_LINES:
        fired = next((event.at for event in history.of(FaultEvent) if event.state == "fired"), float("inf"))
        start = max(0, min(bisect_left(lines, (fired, b"")) - _BEFORE_A_FAULT, len(lines) - MAX_LINES))
        lines = lines[start : start + MAX_LINES - _AT_THE_END] + lines[-_AT_THE_END:]
    return [LogLine(at, service, text.decode(errors="replace").rstrip()[:_WIDEST]) for at, text in lines]
