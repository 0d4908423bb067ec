"""A service that runs as a process, across all of its starts and deaths."""

import asyncio
import shutil
import ssl
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from cyberlab.model import gaps
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.events import PowerLost, ServiceEvent, ServiceState
from cyberlab.model.faults import needs_watching
from cyberlab.model.lab import Program
from cyberlab.protocols.base import Protocol
from cyberlab.protocols.http import composing
from cyberlab.rpc.calls import ControlService, ServiceStatus
from cyberlab.runtimes import shared_memory
from cyberlab.runtimes.base import Running
from cyberlab.runtimes.fetch import accepts, fetch
from cyberlab.runtimes.forks import CannotRun
from cyberlab.runtimes.output import Output
from cyberlab.runtimes.processes import Process
from cyberlab.runtimes.site import Site
from cyberlab.runtimes.starts import Starts

if TYPE_CHECKING:
    from cyberlab.runtimes.disk.watch import Watch

MAX_LOG = 4 * 1024 * 1024
_GRACE = 10
_NO_ENGINE = "unix:///a-service-gets-no-container-engine/because-the-lab-could-not-kill-its-containers"
_PAUSES = count(1)


class DidNotStart(CouldNotRun):
    pass


class ProcessService:
    program: Program
    host = "127.0.0.1"

    def __init__(
        self, name: str, protocol: Protocol, port: int, tls: ssl.SSLContext | None, data_dir: Path, site: Site
    ) -> None:
        self.name = name
        self.protocol = protocol
        self.port = port
        self.tls = tls
        self.data_dir = data_dir
        self.log = Output(MAX_LOG)
        self.is_up = False
        self.was_killed = False
        self.pause = 0
        self.is_dead = False
        """Whether it was killed or crashed, and has not been started since."""
        self.watch: Watch | None = None
        """Of its disk, from its first start on."""
        self.starts = Starts(name, data_dir, site)
        self._site = site
        self._lacks_power = False
        self._loss: PowerLost | None = None
        self._process: Running | None = None
        self._processes: list[Running] = []
        self._exit_code: int | None = None
        self._changing = asyncio.Lock()

    @property
    def is_running(self) -> bool:
        return self._process is not None

    @property
    def is_watched(self) -> bool:
        return self.watch is not None

    @property
    def has_started(self) -> bool:
        return bool(self._processes)

    async def control(self, order: ControlService) -> ServiceStatus:
        """Carry out a `service` task. A start that fails is reported, since a check may expect it."""
        env = {name: value for name, value in (self.program.env | order.env).items() if value is not None}
        changed, self.program.env = env != self.program.env, env
        error, lost = None, None
        if order.state == "power_lost":
            lost = await self._lose_power_for_a_task()
        elif order.state in ("killed", "restarted"):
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
            self.pause = self.pause or next(_PAUSES)
            self._record("paused")
        if order.disk:
            self._running("given another disk").limit_files(full=order.disk == "full")
            self._record("disk_full" if order.disk == "full" else "disk_free")
        return ServiceStatus(self.is_running, self._exit_code, self.log.tail(), error, lost)

    async def start(self) -> None:
        """Return when the service is ready. One that runs already is left alone, or resumed."""
        async with self._changing:
            if self._process:
                self._resume(self._process)
                return
            await self._discard_unsynced()
            try:
                process = await self._spawn()
            except CannotRun as error:
                self.log.add(f"{error}\n".encode())
                raise DidNotStart(f"the service {self.name} did not start: {error}") from None
            self._process, self._exit_code, self.is_dead = process, None, False
            self._processes.append(process)
            process.ended.add_done_callback(lambda _: self._ended(process, "exited"))
            if watch := self.watch:
                process.ended.add_done_callback(lambda _: watch.program_ended())
            self._record("started")
            if self.watch and self.watch.was_struck:  # so early that the fault had no process to kill
                self._ended(process, "killed")
                await process.kill()
                return
            self._set_up(not _is_probed_by_port(self.program))
            await self._await_ready(process)
            if self.watch and self.program.sync_first_start and self._processes == [self._process]:
                self.watch.sync()

    def check_port(self) -> None:
        if self.is_running and not self.is_up:
            self._set_up(accepts(self))

    async def stop(self) -> None:
        if process := self._process:
            self._resume(process)
            self._ended(process, "stopped")
            process.terminate()
            await self._reap(process, grace=_GRACE)

    async def kill(self) -> None:
        if process := self._process:
            process.begin_kill()
            if self.watch:
                self.watch.disconnect()
            self._ended(process, "killed")
            await self._reap(process, grace=0)

    async def lose_power(self) -> None:
        """Kill it if it runs, and take from its disk what it has not synced."""
        self._lacks_power = True
        await self.kill()
        async with self._changing:
            await self._discard_unsynced()

    @asynccontextmanager
    async def sharing_disk(self, *, with_locks: bool) -> AsyncIterator[None]:
        """Let a task work on a watched disk, but not halfway through a power loss."""
        assert self.watch
        await self._discard_unsynced()
        async with self.watch.shared(with_locks=with_locks):
            yield

    async def renew(self) -> None:
        """Make it as it was before its first start."""
        await self.kill()
        shared_memory.remove(each.notes for each in self._processes if isinstance(each, Process))
        self._site.snapshots.take_back(self.data_dir)
        shutil.rmtree(self.data_dir, ignore_errors=True)
        self.data_dir.mkdir()
        self._end_watch()
        self._reset()

    def abandon(self) -> None:
        """Record nothing more, because the lab is closing."""
        self._process = None
        self.starts.play_ended()
        self._end_watch()

    async def _lose_power_for_a_task(self) -> list[str]:
        if not self.program.watch_disk:
            raise CouldNotRun(needs_watching(self.name))
        await self.lose_power()
        if self._loss and self._loss.reason:
            raise CouldNotRun(str(gaps.unfollowed(self._loss)))
        return self._loss.lost if self._loss else []

    async def _discard_unsynced(self) -> None:
        """Finish a power loss. Whatever needs the disk next calls this, and the first to get here does it."""
        if self._lacks_power and self._processes:
            await self._processes[-1].kill()
        if self._lacks_power and self.watch:
            self._loss = self.watch.lose_power()
        self._lacks_power = False

    def _begin_watch(self) -> "Watch":
        if sys.platform != "linux":
            raise DidNotStart(f"`watch_disk` needs Linux, so {self.name} did not start; run with -c docker")
        from cyberlab.runtimes.disk.watch import Watch

        site = self._site
        return Watch(self.name, self.data_dir, site.scratch, site.journal, partial(site.may_pass, self))

    def _end_watch(self) -> None:
        if self.watch:
            self.watch.close()
        self.watch, self._lacks_power, self._loss = None, False, None

    def _reset(self) -> None:
        self.log, self._processes, self._exit_code = Output(MAX_LOG), [], None
        self.is_dead = self.was_killed = False

    async def _reap(self, process: Running, grace: float) -> None:
        async with self._changing:  # a start must not overlap the old process
            await process.wait(grace)
            await process.kill()
            if self._processes[-1:] == [process]:
                self._exit_code = process.ended.result()
                if accepts(self):
                    self._record("survived")

    async def _spawn(self) -> Running:
        program = self.program
        self.data_dir.mkdir(exist_ok=True)
        if not self.has_started:
            self._end_watch()
            await self._prepare()
        if program.watch_disk:
            self.watch = self.watch or self._begin_watch()
        disk = self.watch.connect() if self.watch else None
        return await self.starts.spawn(program, self._env(), self.log.add, disk)

    async def _prepare(self) -> None:
        program = self.program
        self._write_files()
        if program.init and program.cache_init:
            await self._site.snapshots.fill(
                self.data_dir, self.port, program, partial(self._init, program.init)
            )
            self._write_files()  # the copy has those of another lab
        elif program.init:
            await self._init(program.init)

    def _write_files(self) -> None:
        for name, text in self.program.files.items():
            path = self.data_dir / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())

    async def _init(self, command: list[str]) -> None:
        done = await self._site.forks.run(command, self._env(), self.data_dir, self.program.ready_timeout)
        self.log.add((done.stdout + done.stderr).encode())
        if done.code != 0:
            how = "took too long" if done.code is None else f"exited with {done.code}"
            raise self._did_not_start(f"its `init` {how}")

    async def _await_ready(self, process: Running) -> None:
        pause = 0.004
        try:
            async with asyncio.timeout(self.program.ready_timeout):
                while not await self._is_ready():
                    if (code := await process.wait(pause)) is None:
                        pause = min(pause * 1.2, 0.1)
                        continue
                    self._ended(process, "exited")  # its callback may not have run yet
                    if self._exit_code is None:
                        return  # a fault killed it on its way up, which is the play's business
                    raise self._did_not_start(f"it exited with {code}")
        except TimeoutError:
            self._ended(process, "killed")
            await process.kill()
            raise self._did_not_start(f"it was not ready within {self.program.ready_timeout:g} s") from None

    async def _is_ready(self) -> bool:
        ready = self.program.ready
        if ready is None:
            return True
        if isinstance(ready, list):
            return (await self._site.forks.run(ready, self._env(), self.data_dir, _GRACE)).code == 0
        if ready == "tcp":
            self.check_port()
            return self.is_up
        with suppress(OSError):
            status = await fetch(self, composing.request("GET", ready, self.port))
            self._set_up(self.is_running)
            return status in range(200, 300)
        return False

    def _resume(self, process: Running) -> None:
        if self.pause:
            self.pause = 0
            process.resume()
            self._record("resumed")

    def _running(self, to_be: str) -> Running:
        if self._process is None:
            raise CouldNotRun(f"{self.name} is not running, so it cannot be {to_be}")
        return self._process

    def _ended(self, process: Running, how: ServiceState) -> None:
        if self._process is process:
            self._process, self.pause, self.was_killed = None, 0, how == "killed"
            if how == "exited" and not process.ended.cancelled():
                self._exit_code = process.ended.result()
            self.is_dead = how == "killed" or (how == "exited" and self._exit_code != 0)
            self._record(how)
            self._set_up(False)

    def _set_up(self, is_up: bool) -> None:
        if is_up != self.is_up:
            self.is_up, self.was_killed = is_up, self.was_killed and not is_up
            self._site.on_change()

    def _record(self, state: ServiceState) -> None:
        self._site.journal.record(ServiceEvent(self._site.journal.now(), self.name, state, self._exit_code))

    def _env(self) -> dict[str, str]:
        return self._site.environment(self.data_dir) | {"DOCKER_HOST": _NO_ENGINE} | self.program.env

    def _did_not_start(self, why: str) -> DidNotStart:
        log = self.log.tail()
        ending = (
            "Its log ends:\n" + "\n".join(f"  {line}" for line in log.split("\n"))
            if log
            else "Its log is empty."
        )
        return DidNotStart(f"the service {self.name} did not start: {why}. {ending}")


def _is_probed_by_port(program: Program) -> bool:
    """Say whether the lab will see when the program begins to take connections."""
    return isinstance(program.ready, str)
