"""The ways to run the iterations of a loop, and the branches of `parallel`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

Job = Callable[[], Awaitable[None]]

_LONGEST_TURN = 2
"""Seconds after which the next branch starts anyway, since the one before may be waiting for it."""


async def one_by_one(jobs: Iterable[Job]) -> None:
    for job in jobs:
        await job()


async def together(jobs: Iterable[Job], kept_waiting: asyncio.Event | None = None) -> None:
    """The first job to fail cuts the others short, since they may be waiting for it.

    With an event, they take turns: each starts once the one before it has ended, or a fault keeps it waiting.
    """
    running: list[asyncio.Future[None]] = []
    try:
        for job in jobs:
            if kept_waiting and running:
                await _turn_of(running[-1], kept_waiting)
            running.append(asyncio.ensure_future(job()))
        await asyncio.gather(*running)
    finally:
        for each in running:
            each.cancel()
        await asyncio.gather(*running, return_exceptions=True)


async def _turn_of(branch: asyncio.Future[None], kept_waiting: asyncio.Event) -> None:
    kept_waiting.clear()
    waiting: asyncio.Future[Any] = asyncio.ensure_future(kept_waiting.wait())
    try:
        await asyncio.wait([branch, waiting], timeout=_LONGEST_TURN, return_when=asyncio.FIRST_COMPLETED)
    finally:
        waiting.cancel()
