"""What a process has written, up to a limit."""

import re
import time
from collections import deque

_BREAK = re.compile(rb"[\n\r]|\Z")
_FIRST_WORDS = re.compile(rb"\A\S*(?: +\S+){0,2}")
_NEAR = 64 * 1024
_TIMED_WRITES = 20_000


class Output:
    """Keeps the last three quarters of `limit` or more, from the start of a line if one is near."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._data = bytearray()
        self._writes: deque[tuple[float, int]] = deque(maxlen=_TIMED_WRITES)
        self.is_cut = False

    def add(self, data: bytes) -> None:
        self._data += data
        if lines := data.count(b"\n"):
            self._writes.append((time.monotonic(), lines))
        if len(self._data) > self._limit:
            latest = len(self._data) - self._limit * 3 // 4
            near = max(latest - _NEAR, len(self._data) - self._limit)
            found = _BREAK.search(self._data, near, latest)
            del self._data[: found.end() if found else latest]
            self.is_cut = True

    def __bytes__(self) -> bytes:
        return (b"[earlier output was dropped]\n" if self.is_cut else b"") + self._data

    def times(self, now: float) -> list[tuple[float, int]]:
        """Say of the latest writes when each came, on a clock that reads `now`, and how many lines it ended."""
        epoch = time.monotonic() - now
        return [(round(at - epoch, 6), lines) for at, lines in self._writes]

    def text(self) -> str:
        return self._data.decode(errors="replace")

    def tail(self, lines: int = 20) -> str:
        """A cut takes a few words along: a credential may not be recognised without its start or name."""
        end = _FIRST_WORDS.sub(b"", self._data[-_NEAR:]) if len(self._data) > _NEAR else self._data
        return b"\n".join(end.rstrip().rsplit(b"\n", lines)[-lines:]).decode(errors="replace")
