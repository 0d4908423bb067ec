"""Ctrl-C and SIGTERM: the first asks for an orderly end, and the second leaves at once."""

import asyncio
import os
import signal
from collections.abc import Coroutine
from typing import Any

from cyberlab.lab.connections.pool import Pool


def run_until_interrupted(work: Coroutine[Any, Any, object], pool: Pool | None = None) -> bool:
    """Run the work, close the pool, and say whether a signal cut it short."""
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
            if pool:
                await pool.close()

    asyncio.run(main())
    return interrupted
