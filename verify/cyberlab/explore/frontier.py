"""The schedules that are still to be tried, those with the fewest faults first."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Iterator

from cyberlab.explore.schedules import Schedule


class Frontier:
    """It holds generators, so a schedule takes no memory until its turn has come."""

    def __init__(self) -> None:
        self._by_depth: dict[int, deque[Iterator[Schedule]]] = defaultdict(deque)
        self._under_way = 0
        self._changed = asyncio.Event()

    def add(self, depth: int, schedules: Iterator[Schedule], *, first: bool = False) -> None:
        (self._by_depth[depth].appendleft if first else self._by_depth[depth].append)(schedules)

    async def schedules(self) -> AsyncGenerator[Schedule, None]:
        """For one of several workers. It ends when nothing is left, and no other worker can add any more."""
        while True:
            if schedule := self._next():
                self._under_way += 1
                try:
                    yield schedule
                finally:
                    self._under_way -= 1
                    self._changed.set()
            elif self._under_way:
                self._changed.clear()
                await self._changed.wait()
            else:
                return

    def _next(self) -> Schedule | None:
        for _, waiting in sorted(self._by_depth.items()):
            while waiting:
                if schedule := next(waiting[0], None):
                    return schedule
                waiting.popleft()
        return None
