"""Long work on the event loop, in slices between which other requests are served."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

_SLICE_SECONDS = 0.001

T = TypeVar("T")


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """Iterate over `items`. The time of the caller's loop body counts towards a slice too."""
    ends = time.monotonic() + _SLICE_SECONDS
    for item in items:
        yield item
        if time.monotonic() >= ends:
            await asyncio.sleep(0)
            ends = time.monotonic() + _SLICE_SECONDS
