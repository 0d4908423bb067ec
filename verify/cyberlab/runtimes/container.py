"""A service that runs as a container's main process. It starts, dies and restarts like any other service."""

import asyncio
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cyberlab import protocols
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.events import ServiceState
from cyberlab.model.lab import Program
from cyberlab.model.stack import NO_WATCHING, Member
from cyberlab.rpc import orders
from cyberlab.rpc.calls import CommandOutcome, ControlService, ServiceStatus
from cyberlab.runtimes.base import Running
from cyberlab.runtimes.engine import Engine
from cyberlab.runtimes.listening import Listening
from cyberlab.runtimes.service import DidNotStart, ProcessService
from cyberlab.runtimes.site import Site

_CANNOT_START = 125
_TIMEOUT = 60
_IDLE_TIMEOUT = 20
_RESTARTS = 8
_FIRST_BACKOFF = 0.05
_LOOK_AFRESH_EVERY = 1
_HEALTHCHECK_TIMEOUT = 30


class ContainerProcess:
    """One run of a container. The engine takes orders in turn, so a kill can follow a start at once."""

    def __init__(self, engine: Engine, start: orders.Start, log: Callable[[bytes], None]) -> None:
        self._engine = engine
        self._key = start.container
        self._killing: asyncio.Future[None] | None = None
        engine.sinks[self._key] = log
        self.started = asyncio.create_task(_succeeds(engine.ask(start), log))
        self.ended = asyncio.create_task(self._watch())

    def terminate(self) -> None:
        self._engine.ask(orders.Signal(self._key, "stop"))

    async def wait(self, timeout: float) -> int | None:
        done, _ = await asyncio.wait([self.ended], timeout=timeout)
        return self.ended.result() if done else None

    async def pause(self) -> None:
        await self._engine.ask(orders.Signal(self._key, "pause"))

    def resume(self) -> None:
        self._engine.ask(orders.Signal(self._key, "resume"))

    def limit_files(self, *, full: bool) -> None:
        raise CouldNotRun("`disk` is not available in a Compose lab")

    def begin_kill(self) -> None:
        if not (self._killing or self.ended.done()):
            self._killing = self._engine.ask(orders.Signal(self._key, "kill"))

    async def kill(self) -> None:
        self.begin_kill()
        if self._killing:
            await asyncio.shield(self._killing)
        if await self.wait(_TIMEOUT) is None:
            raise CouldNotRun(f"the container of {self._key} outlived SIGKILL by {_TIMEOUT} s")

    async def _watch(self) -> int:
        return await self._engine.ask(orders.AwaitExit(self._key)) if await self.started else _CANNOT_START


async def _succeeds(order: asyncio.Future[None], log: Callable[[bytes], None]) -> bool:
    try:
        await order
    except CouldNotRun as error:
        log(f"{error}\n".encode())
        return False
    return True


class ContainerService(ProcessService):
    def __init__(self, key: str, member: Member, engine: Engine, folder: Path, site: Site) -> None:
        """`folder` is where copies of its files are worked on."""
        self.key = key
        self.member = member
        self.listening = Listening(key)
        self.main = Port(self, 0)
        super().__init__(member.service, self.main.protocol, self.main_port, None, folder, site)
        self.host = member.network.address
        self.engine = engine
        self.files: dict[str, bytes] = {}
        """The files to put into its container before it starts."""
        self.follows: list[ContainerService] = []
        """The containers that must have started before it does."""
        self.lost_ports: frozenset[int] = frozenset()
        """The ports on which it listened when it was killed, and has not listened since."""
        self._has_started = asyncio.Event()
        self._healthcheck = member.serving.healthcheck
        self._awaits_idle = member.serving.awaits_idle
        self._why_not_ready = ""
        self._run: ContainerProcess | None = None
        self._restarting: asyncio.Task[None] | None = None
        self._restarts = 0
        self._next_fresh_look = 0.0

    @property
    def main_port(self) -> int:
        known, open_now = self.member.serving.ports, self.listening.ports
        return next(iter([*(port for port in known if port in open_now), *sorted(open_now), *known]), 0)

    def set_program(self, program: Program) -> None:
        """A `ready` in the lab file replaces both the healthcheck and the wait for a port."""
        self.program, program.env = program, self.member.env | program.env
        if program.ready is not None:
            self._awaits_idle = False
            self._healthcheck = program.ready if isinstance(program.ready, list) else None
        if isinstance(program.ready, list):
            program.ready = None
        elif program.ready is None and self.member.serving.awaited is not None:
            program.ready = "tcp"

    async def control(self, order: ControlService) -> ServiceStatus:
        if order.state == "power_lost":
            raise CouldNotRun(NO_WATCHING)
        if order.state:
            self._cancel_restart()
        return await super().control(order)

    async def start(self) -> None:
        for earlier in self.follows:
            await earlier._has_started.wait()
        while True:
            try:
                return await super().start()
            except DidNotStart:
                if not self._would_be_restarted():
                    raise
            await self._back_off()

    async def run(
        self, argv: list[str], env: dict[str, str], timeout: float, stdin: str = ""
    ) -> CommandOutcome:
        if self.pause or not self.is_running:
            state = "paused" if self.pause else "not running"
            return CommandOutcome(_CANNOT_START, "", f"{self.name} is {state}, so nothing can run in it")
        done = await self.engine.ask(orders.Execute(self.key, argv, env, stdin, timeout))
        return CommandOutcome(
            done.code, *(each.decode(errors="replace") for each in (done.stdout, done.stderr))
        )

    def check_port(self) -> None:
        """Until it is up, its sockets are also listed each second, since a new listener may replace an old."""
        if not self.is_running:
            return
        if afresh := not self.is_up and time.monotonic() > self._next_fresh_look:
            self._next_fresh_look = time.monotonic() + _LOOK_AFRESH_EVERY
        if self.listening.look(afresh=afresh):
            ports, awaited = self.listening.ports, self.member.serving.awaited
            self.port, self.lost_ports = self.main_port, self.lost_ports - ports
            self._set_up(self.is_up or bool(ports.intersection(awaited) if awaited else ports))
            self._site.on_change()

    async def renew(self) -> None:
        self._cancel_restart()
        await self.kill()
        await self.engine.ask(orders.Discard(self.key))
        self._has_started.clear()
        self._reset()
        self.lost_ports, self._restarts = frozenset(), 0

    def abandon(self) -> None:
        super().abandon()
        self._cancel_restart()
        if self._run:
            self._run.ended.cancel()

    async def _spawn(self) -> Running:
        program = self.program
        start = orders.Start(self.key, program.command, program.args, program.env, self.files)
        self._run = ContainerProcess(self.engine, start, self.log.add)
        return self._run

    async def _await_ready(self, process: Running) -> None:
        """While it is being restarted it counts as dead, so that a wait for the lab to settle includes it."""
        self.is_dead = self._restarting is asyncio.current_task()
        await super()._await_ready(process)
        if self._process is process:
            self.is_dead = False

    async def _is_ready(self) -> bool:
        run, serving = self._run, self.member.serving
        assert run
        if not await asyncio.shield(run.started):
            return False
        self.check_port()
        if serving.is_job:
            self._has_started.set()
            self._why_not_ready = "It was expected to exit with 0."
            return await asyncio.shield(run.ended) == 0
        if not await super()._is_ready():
            self._why_not_ready = (
                self._why_no_port() if not self.is_up else f"{self.program.ready} gave no 2xx."
            )
            return False
        if self._awaits_idle:
            await self.engine.ask(
                orders.AwaitIdle(self.key, min(_IDLE_TIMEOUT, self.program.ready_timeout / 2))
            )
            self.check_port()
        self._has_started.set()
        if self._healthcheck:
            try:
                checked = await self.run(self._healthcheck, {}, _HEALTHCHECK_TIMEOUT)
            except CouldNotRun:  # it has just exited
                return False
            said = (checked.stdout + checked.stderr).strip().split("\n")[-1]
            self._why_not_ready = f"Its healthcheck failed{': ' * bool(said)}{said}."
            return checked.code == 0
        return True

    def _why_no_port(self) -> str:
        wanted = " or ".join(map(str, self.member.serving.awaited or ())) or "any port"
        if local := sorted(self.listening.on_loopback):
            return (
                f"It listens on port {local[0]} of its loopback alone, where no other container can reach it."
            )
        return f"It did not listen on {wanted}; give it `port`, or `ready: started` if it serves nothing."

    def _did_not_start(self, why: str) -> DidNotStart:
        if self._run and self._run.started.done() and not self._run.started.result():
            why = "the engine could not start its container"
        detail = self._why_not_ready if not self._exit_code else ""
        return super()._did_not_start(f"{why}. {detail}".rstrip(". "))

    def _ended(self, process: Running, how: ServiceState) -> None:
        if self._process is not process:
            return
        self.lost_ports = self.lost_ports | self.listening.ports if how == "killed" else frozenset()
        self.listening.forget()
        super()._ended(process, how)
        self._site.on_change()
        if how == "exited" and self._would_be_restarted():
            self.is_dead = True
            if not self._changing.locked():  # a start that is under way tries again by itself
                self._restarting = asyncio.create_task(self._restart())

    def _would_be_restarted(self) -> bool:
        """As under the engine, a restart policy does not apply to a service that was killed or stopped."""
        policy, code = self.member.restart, self._exit_code
        has_exited = code is not None and code != _CANNOT_START
        is_wanted = policy != "no" and (code != 0 or (policy == "always" and not self.member.serving.is_job))
        return has_exited and is_wanted and self._restarts < _RESTARTS

    async def _restart(self) -> None:
        await self._back_off()
        with suppress(DidNotStart):
            await self.start()

    async def _back_off(self) -> None:
        self._restarts += 1
        await asyncio.sleep(_FIRST_BACKOFF * 2 ** (self._restarts - 1))

    def _cancel_restart(self) -> None:
        if self._restarting:
            self._restarting.cancel()


class Port:
    """One port of a container. The proxy treats each port as a separate callee."""

    tls: ssl.SSLContext | None = None
    is_watched = False

    def __init__(self, service: ContainerService, number: int) -> None:
        """The number 0 stands for the service's main port."""
        serving = service.member.serving
        known = serving.protocols.get(number or next(iter(serving.ports), 0)) or serving.protocols.get(0)
        self.name = service.member.service
        self.host = service.member.network.address
        self.protocol = protocols.named(known or "http")
        self.is_recognised = known is not None
        self._service = service
        self._number = number

    @property
    def port(self) -> int:
        return self._number or self._service.main_port

    @property
    def is_up(self) -> bool:
        return self.port in self._service.listening.ports

    @property
    def was_killed(self) -> bool:
        return self._service.was_killed or self.port in self._service.lost_ports

    @property
    def pause(self) -> int:
        return self._service.pause

    @property
    def is_running(self) -> bool:
        return self._service.is_running

    def check_port(self) -> None:
        self._service.check_port()

    async def kill(self) -> None:
        await self._service.kill()

    async def lose_power(self) -> None:
        raise CouldNotRun(NO_WATCHING)
