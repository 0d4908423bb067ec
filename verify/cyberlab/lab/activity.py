"""Whether the lab's links are at rest."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cyberlab.lab.faults import is_among
from cyberlab.lab.messages import Traffic
from cyberlab.lab.passage import Passage


class Activity:
    def __init__(self) -> None:
        self._under_way: list[Passage] = []
        self._ignored: Sequence[Traffic] = ()
        self._last = 0.0

    @contextmanager
    def of(self, passage: Passage) -> Iterator[None]:
        self._under_way.append(passage)
        try:
            yield
        finally:
            self._under_way.remove(passage)
            if self._disturbs(passage):
                self.stir()

    def watch(self, ignored: Sequence[Traffic]) -> None:
        """Start to measure the quiet."""
        self._ignored = ignored
        self.stir()

    def stir(self) -> None:
        self._last = time.monotonic()

    def is_quiet_for(self, seconds: float) -> bool:
        return time.monotonic() - self._last >= seconds and not any(map(self._disturbs, self._under_way))

    def _disturbs(self, passage: Passage) -> bool:
        return passage.exchange.fault != "hold" and not is_among(self._ignored, passage)
