"""A program that a fork server has started, and the signals that reach it with all its descendants."""

import asyncio
import os
import resource
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cyberlab.model.errors import CouldNotRun
from cyberlab.system import linux

TIMEOUT = 60


class Process:
    """A program and its descendants. When the program ends, its keeper kills the rest."""

    def __init__(
        self, keeper: int, pid: int, notes: Path, reports: asyncio.StreamReader, finish: Callable[[], None]
    ) -> None:
        self.keeper = keeper
        self.notes = notes / str(keeper)
        """Where the keeper lists the shared memory that it leaves behind."""
        self.lost_its_keeper = False
        self.ended = asyncio.create_task(self._watch(reports, finish))
        self._pid = pid

    def terminate(self) -> None:
        """Ask the program's own group to stop. What it has put elsewhere is for the program to stop."""
        self._signal_group(signal.SIGTERM)

    async def wait(self, timeout: float) -> int | None:
        done, _ = await asyncio.wait([self.ended], timeout=timeout)
        return self.ended.result() if done else None

    async def pause(self) -> None:
        """Return once no thread of any descendant can answer any more."""
        deadline = time.monotonic() + TIMEOUT
        stopped: list[int] | None = None
        while (pids := self._signal_all(signal.SIGSTOP)) != stopped:  # one may have forked before it stopped
            stopped = None if any(map(linux.is_awake, pids)) else pids
            if time.monotonic() > deadline:
                raise CouldNotRun(f"process {self._pid} did not pause within {TIMEOUT} s")
            await asyncio.sleep(0.001)

    def resume(self) -> None:
        self._signal_all(signal.SIGCONT)

    def limit_files(self, *, full: bool) -> None:
        """To a process, a file size limit of zero is a disk on which every write fails."""
        if sys.platform != "linux":
            raise CouldNotRun("`disk` needs Linux; run with -c docker")
        done: set[int] = set()
        while pending := set(linux.descendants_of(self.keeper)) - done:
            for pid in pending:
                with suppress(ProcessLookupError):
                    _, hard = resource.prlimit(pid, resource.RLIMIT_FSIZE)
                    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0 if full else hard, hard))
            done |= pending

    def begin_kill(self) -> None:
        if not self.ended.done():
            self._signal_group(signal.SIGSTOP)  # at once, where the keeper has yet to wake
            with suppress(ProcessLookupError):
                os.kill(self.keeper, signal.SIGTERM)
                os.kill(self.keeper, signal.SIGCONT)

    async def kill(self) -> None:
        self.begin_kill()
        if await self.wait(TIMEOUT) is None:
            raise CouldNotRun(f"process {self._pid} outlived SIGKILL by {TIMEOUT} s")

    def _signal_all(self, number: signal.Signals) -> list[int]:
        self._signal_group(number)
        pids = [] if self.ended.done() else linux.descendants_of(self.keeper)
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        return pids

    def _signal_group(self, number: signal.Signals) -> None:
        if not self.ended.done():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, number)

    async def _watch(self, reports: asyncio.StreamReader, finish: Callable[[], None]) -> int:
        try:
            with suppress(ConnectionError):
                if line := await reports.readline():
                    return int(line)
            self.lost_its_keeper = True
            return -signal.SIGKILL
        finally:
            finish()
