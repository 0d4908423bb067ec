"""Ctrl-C and SIGTERM: the first asks for an orderly end, and the second leaves at once."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any


def run_until_interrupted(
    work: Coroutine[Any, Any, object], close: Callable[[], Awaitable[None]] | None = None
) -> bool:
    """Run the work, then `close`, and say whether a signal cut it short."""
    interrupted = False

    async def main() -> None:
        task = asyncio.create_task(work)

        def interrupt() -> None:
            nonlocal interrupted
            if interrupted:
                os._exit(3)  # each supervisor cleans up by itself when its stream closes
            interrupted = True
            task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, interrupt)
        try:
            await task
        except asyncio.CancelledError:
            if not interrupted:
                raise
        finally:
            if close:
                await close()

    asyncio.run(main())
    return interrupted
