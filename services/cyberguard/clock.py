"""Wall time that never steps back while the process lives, and how a time is shown."""

import time
from collections.abc import Callable
from datetime import UTC, datetime


def utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


class Clock:
    """Follows the system clock forwards. When that steps back, keeps counting from where it was."""

    def __init__(
        self, wall: Callable[[], float] = time.time, steady: Callable[[], float] = time.monotonic
    ) -> None:
        self._wall = wall
        self._steady = steady
        self._offset = float("-inf")

    def now(self) -> datetime:
        wall, steady = self._wall(), self._steady()
        self._offset = max(self._offset, wall - steady)
        return datetime.fromtimestamp(steady + self._offset, UTC)
