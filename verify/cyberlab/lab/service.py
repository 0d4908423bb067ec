"""One of the lab's services, across all of its starts and deaths."""

import asyncio
import os
import resource
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from cyberlab.errors import CouldNotRun
from cyberlab.lab import wire
from cyberlab.lab.endpoint import Endpoint
from cyberlab.lab.journal import Journal
from cyberlab.lab.messages import Control, Program, ServiceEvent, ServiceState
from cyberlab.lab.processes import ForkServer, Output, Process

MAX_LOG = 4 * 1024 * 1024
_GRACE = 10


class DidNotStart(CouldNotRun):
    pass


def environment(home: Path, scratch: Path) -> dict[str, str]:
    """All that a process in the lab inherits."""
    return {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
        "HOME": str(home),
        "TMPDIR": str(scratch),
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
    }


class Service:
    program: Program

    def __init__(
        self, name: str, endpoint: Endpoint, data_dir: Path, scratch: Path, forks: ForkServer, journal: Journal
    ) -> None:
        self.name = name
        self.endpoint = endpoint
        self.data_dir = data_dir
        self.log = Output(MAX_LOG)
        self.has_started = False
        self.is_dead = False
        """It was killed or it crashed, and has not been started since."""
        self._scratch = scratch
        self._forks = forks
        self._journal = journal
        self._process: Process | None = None
        self._exit_code: int | None = None
        self._paused = False
        self._changing = asyncio.Lock()

    async def control(self, order: Control) -> dict[str, Any]:
        """Carry out a `service` task. A start that fails is reported, since a check may expect it."""
        env = {name: value for name, value in (self.program.env | order.env).items() if value is not None}
        changed, self.program.env = env != self.program.env, env
        error = None
        if order.state in ("killed", "restarted"):
            await self.kill()
        elif order.state == "stopped" or (changed and order.state == "started"):
            await self.stop()
        if order.state in ("started", "restarted"):
            try:
                await self.start()
            except DidNotStart as failure:
                error = str(failure)
        elif order.state == "paused":
            await self._running("paused").pause()
            self._paused = True
            self._note("paused")
        if order.disk:
            self._limit_disk(full=order.disk == "full")
        running = self._process is not None
        return {"running": running, "exit_code": self._exit_code, "log": self.log.tail(), "error": error}

    async def start(self) -> None:
        """Returns when the service is ready. One that runs already is left alone, or resumed."""
        async with self._changing:
            if self._process:
                self._resume(self._process)
                return
            self.data_dir.mkdir(exist_ok=True)
            if not self.has_started:
                await self._prepare()
            program = self.program
            argv = [*(program.command or [self.name]), *program.args]
            process = await self._forks.spawn(argv, self._env(), self.data_dir, self.log, python=program.python)
            self._process, self._exit_code, self._paused, self.has_started = process, None, False, True
            self.is_dead = False
            process.ended.add_done_callback(lambda _: self._ended(process, "exited"))
            self._note("started")
            await self._await_ready(process)

    async def stop(self) -> None:
        if process := self._process:
            self._resume(process)
            self._ended(process, "stopped")
            process.signal(signal.SIGTERM)
            await self._bury(process, grace=_GRACE)

    async def kill(self) -> None:
        if process := self._process:
            self._ended(process, "killed")
            process.signal(signal.SIGKILL)
            await self._bury(process, grace=0)

    async def renew(self) -> None:
        """Make it as it was before its first start."""
        await self.kill()
        shutil.rmtree(self.data_dir, ignore_errors=True)
        self.data_dir.mkdir()
        self.log, self.has_started, self.is_dead, self._exit_code = Output(MAX_LOG), False, False, None

    def abandon(self) -> None:
        """The lab is closing, so the death that follows is no event."""
        self._process = None
        self.endpoint.forget()

    async def _bury(self, process: Process, grace: float) -> None:
        async with self._changing:  # a start must not overlap the old process
            await process.wait(grace)
            await process.kill()
            self._exit_code = process.ended.result()

    async def _prepare(self) -> None:
        for name, text in self.program.files.items():
            path = self.data_dir / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        if init := self.program.init:
            code, stdout, stderr = await self._forks.run(
                init, self._env(), self.data_dir, self.program.ready_timeout
            )
            self.log.add((stdout + stderr).encode())
            if code != 0:
                raise self._did_not_start(
                    "its `init` " + ("took too long" if code is None else f"exited with {code}")
                )

    async def _await_ready(self, process: Process) -> None:
        pause = 0.004
        try:
            async with asyncio.timeout(self.program.ready_timeout):
                while not await self._is_ready():
                    if (code := await process.wait(pause)) is not None:
                        self._ended(process, "exited")  # its callback may not have run yet
                        if self._exit_code is None and code == -signal.SIGKILL:
                            return  # a fault killed it on its way up, which is the play's business
                        raise self._did_not_start(f"it exited with {code}")
                    pause = min(pause * 1.2, 0.1)
        except TimeoutError:
            self._ended(process, "killed")
            await process.kill()
            raise self._did_not_start(f"it was not ready within {self.program.ready_timeout:g} s") from None

    async def _is_ready(self) -> bool:
        ready = self.program.ready
        if ready is None:
            return True
        if isinstance(ready, list):
            return (await self._forks.run(ready, self._env(), self.data_dir, _GRACE)).code == 0
        with suppress(*wire.BROKEN):
            if ready == "tcp":
                (await asyncio.open_connection("127.0.0.1", self.endpoint.port))[1].close()
                return True
            return await self.endpoint.status_of(ready) in range(200, 300)
        return False

    def _limit_disk(self, *, full: bool) -> None:
        """To the process, a file size limit of zero is a disk on which every write fails."""
        if sys.platform != "linux":
            raise CouldNotRun("`disk` needs Linux; run with -c docker")
        pid = self._running("given another disk").pid
        _, hard = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0 if full else hard, hard))
        self._note("disk_full" if full else "disk_free")

    def _resume(self, process: Process) -> None:
        if self._paused:
            process.signal(signal.SIGCONT)
            self._paused = False
            self._note("resumed")

    def _running(self, to_be: str) -> Process:
        if self._process is None:
            raise CouldNotRun(f"{self.name} is not running, so it cannot be {to_be}")
        return self._process

    def _ended(self, process: Process, how: ServiceState) -> None:
        if self._process is process:
            self.abandon()
            if how == "exited" and not process.ended.cancelled():
                self._exit_code = process.ended.result()
            self.is_dead = how == "killed" or (how == "exited" and self._exit_code != 0)
            self._note(how)

    def _note(self, state: ServiceState) -> None:
        self._journal.note(ServiceEvent(self._journal.now(), self.name, state, self._exit_code))

    def _env(self) -> dict[str, str]:
        return environment(self.data_dir, self._scratch) | self.program.env

    def _did_not_start(self, why: str) -> DidNotStart:
        log = self.log.tail()
        ending = (
            "Its log ends:\n" + "\n".join(f"  {line}" for line in log.split("\n"))
            if log
            else "Its log is empty."
        )
        if why.endswith(" 127"):  # no such program
            ending += "\nInstall the program, or run with -c docker if the lab's image has it."
        return DidNotStart(f"the service {self.name} did not start: {why}. {ending}")
