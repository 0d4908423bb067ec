"""A service's container, which carries out the supervisor's orders."""

import asyncio
import io
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from docker.errors import APIError, NotFound
from docker.types import Healthcheck, LogConfig, Ulimit

from cyberlab.lab.compose import spec
from cyberlab.lab.compose.images import Image
from cyberlab.lab.compose.mounts import Layout, Volumes
from cyberlab.lab.compose.networks import RESTORE_NAMES
from cyberlab.lab.connections.docker_container import Container
from cyberlab.lab.connections.docker_stream import STDOUT, Stream
from cyberlab.lab.connections.docker_watchdog import remove
from cyberlab.lab.images import archive, engine
from cyberlab.model.errors import CouldNotRun
from cyberlab.rpc import orders
from cyberlab.runtimes.forks import MAX_OUTPUT
from cyberlab.system.threads import in_thread

T = TypeVar("T")

MEMORY = 2 * 1024**3
PROCESSES = 4096
MAX_COPY = 48 * 1024 * 1024

_NOT_RUNNING = 409
_THREADS = "-L -o pid,stat,min_flt,maj_flt"
_IDLE_LOOKS = 3
_BETWEEN_LOOKS = 0.04
_MARK = "CYBERLAB_COMMAND"
_KILL_MARKED = (
    'while p=$(grep -lsxz "$0" /proc/[0-9]*/environ | cut -d/ -f3); [ "$p" ]; do kill -9 $p || :; done'
)
"""Kills the marked processes until none is left. One that exits first is no error."""


@dataclass
class ServiceContainer:
    lab: Container
    key: str
    service: spec.Service
    image: Image
    layout: Layout
    files: bytes
    """The layout's files, as a tar archive."""
    volumes: Volumes
    holder: str
    on_output: Callable[[bytes], None]
    _made_for: orders.Start | None = None
    _stream: Stream | None = None
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Orders that change the container take effect in the order in which they came."""

    @property
    def name(self) -> str:
        return f"{self.lab.name}-{self.key.replace('@', '..')}-service"

    async def obey(self, order: orders.AnyOrder) -> object:
        match order:
            case orders.AwaitExit():
                return await self._await_exit()
            case orders.AwaitIdle():
                await self._await_idle(order.timeout)
                return None
            case orders.Execute():
                return await self._execute(order)
        async with self._lock:
            match order:
                case orders.Start():
                    attached = await self._engine("start", lambda: self._start(order))
                    self._stream = Stream(attached, lambda _, data: self.on_output(data))
                case orders.Signal():
                    await self._engine(order.to, lambda: self._signal(order))
                case orders.Discard():
                    await self._engine("remove", self._discard)
                    if self._stream:
                        self._stream.close()
                case orders.CopyOut():
                    return await self._engine("copy from", lambda: self._copy_out(order.paths))
                case orders.CopyIn():
                    await self._engine("copy to", lambda: self._copy_in(order.archive))
                case orders.Delete():
                    await self._engine("change", lambda: self._delete(order.path))
        return None

    async def retire(self) -> None:
        """Let the orders that change it finish, and take no more."""
        await self._lock.acquire()
        if self._stream:
            self._stream.close()

    async def _engine(self, verb: str, work: Callable[[], T]) -> T:
        def attempt() -> T:
            with engine.attempt(f"{verb} the container of {self.key}"):
                return work()

        return await in_thread(attempt)

    def _start(self, order: orders.Start) -> Any:
        """A container keeps its volumes in any case, and its other files unless its settings change."""
        api = self.lab.api
        if order != self._made_for:
            if self._made_for:
                remove(api, self.name)
            self._made_for = order
            with self.lab.watchdog.making(self.name):
                self._create(order)
            if self.files:
                api.put_archive(self.name, "/", self.files)
            if order.files:
                with archive.packed(order.files) as packed:
                    api.put_archive(self.name, "/", packed)
        attached = api.attach_socket(self.name, {"stdout": 1, "stderr": 1, "stream": 1})
        try:
            api.start(self.name)
        except BaseException:
            attached._response.close()
            raise
        return attached

    def _create(self, order: orders.Start) -> None:
        """As under Compose, a service that has an `entrypoint` does not get its image's command."""
        service, api, limits = self.service, self.lab.api, self.service.deploy.resources.limits
        entrypoint, command = service.entrypoint, order.command or service.command
        if command is None:
            command = self.image.config.get("Cmd") or [] if entrypoint is None else []
        memory = service.mem_limit or limits.memory or MEMORY
        processes = service.pids_limit or limits.pids or 0
        host = api.create_host_config(
            network_mode=f"container:{self.holder}",
            cap_add=service.cap_add,
            cap_drop=[*service.cap_drop, "NET_RAW", "MKNOD"],
            security_opt=service.security_opt,
            group_add=[*service.group_add],
            init=service.init,
            mem_limit=memory,
            memswap_limit=memory,
            pids_limit=processes if processes > 0 else PROCESSES,
            shm_size=service.shm_size,
            ulimits=[
                Ulimit(name=name, soft=each["soft"], hard=each["hard"])
                if isinstance(each, dict)
                else Ulimit(name=name, soft=each, hard=each)
                for name, each in service.ulimits.items()
            ],
            mounts=self.volumes.mounts_for(self.key),
            tmpfs=self.layout.tmpfs,
            log_config=LogConfig(type=LogConfig.types.NONE),
        )
        api.create_container(
            self.image.id,
            name=self.name,
            entrypoint=[""] if entrypoint == [] else entrypoint,
            command=[*command, *order.args],
            environment=order.env,
            use_config_proxy=False,
            user=service.user,
            working_dir=service.working_dir,
            stdin_open=service.stdin_open,
            detach=True,
            healthcheck=Healthcheck(test=["NONE"]),  # the supervisor runs it, at once and only at a start
            # An image that the team's Compose built names their project, which would then claim this container.
            labels=self.lab.labels | {"com.docker.compose.project": self.lab.name},
            host_config=host,
        )

    def _signal(self, order: orders.Signal) -> None:
        api = self.lab.api
        gently = self.service.stop_signal or self.image.config.get("StopSignal") or "SIGTERM"
        try:
            if order.to in ("pause", "resume"):
                (api.pause if order.to == "pause" else api.unpause)(self.name)
            else:
                api.kill(self.name, gently if order.to == "stop" else "SIGKILL")
        except APIError as error:
            if order.to == "pause" or error.status_code != _NOT_RUNNING:
                raise

    async def _await_exit(self) -> int:
        assert self._stream
        await self._stream.closed.wait()
        ended = await self._engine("wait for", lambda: self.lab.api.wait(self.name))
        return int(ended["StatusCode"])

    async def _await_idle(self, timeout: float) -> None:
        """A container that has exited is idle, and so is any on an engine that cannot list its threads."""
        looks: deque[list[list[str]]] = deque(maxlen=_IDLE_LOOKS)
        with suppress(TimeoutError, CouldNotRun):
            async with asyncio.timeout(timeout):
                while True:
                    listed = await self._engine("list", lambda: self.lab.api.top(self.name, _THREADS))
                    looks.append(threads := listed["Processes"] or [])
                    if looks.count(threads) == _IDLE_LOOKS and not any(each[1][0] in "RD" for each in threads):
                        return
                    await asyncio.sleep(_BETWEEN_LOOKS)

    def _discard(self) -> None:
        if self._made_for:
            remove(self.lab.api, self.name)
            self.volumes.release(self.key)
            self.lab.api.exec_start(self.lab.api.exec_create(self.holder, RESTORE_NAMES)["Id"])
            self._made_for = None

    async def _execute(self, order: orders.Execute) -> orders.Executed:
        """The engine cannot kill such a command, so a helper finds its processes by an inherited mark."""
        api, mark = self.lab.api, uuid.uuid4().hex
        output, errors = bytearray(), bytearray()

        def begin() -> tuple[str, Any]:
            env = order.env | {_MARK: mark}
            made = api.exec_create(self.name, order.argv, stdin=bool(order.stdin), environment=env)["Id"]
            return made, api.exec_start(made, socket=True)

        def take(kind: int, data: bytes) -> None:
            (output if kind == STDOUT else errors).extend(data)
            if max(len(output), len(errors)) > MAX_OUTPUT:
                stream.close()

        async with self._lock:
            made, attached = await self._engine("run a command in", begin)
        with closing(stream := Stream(attached, take)), suppress(TimeoutError):
            async with asyncio.timeout(order.timeout):
                if order.stdin:
                    await in_thread(lambda: stream.write_all(order.stdin.encode()))
                await stream.closed.wait()
                if max(len(output), len(errors)) <= MAX_OUTPUT:
                    while (state := await self._engine("inspect", lambda: api.exec_inspect(made)))["Running"]:
                        await asyncio.sleep(0.01)
                    return orders.Executed(state["ExitCode"], bytes(output), bytes(errors))
        await self._engine("end a command in", lambda: self._kill_marked(mark))
        if max(len(output), len(errors)) > MAX_OUTPUT:
            limit = f"the limit of {MAX_OUTPUT >> 20} MiB"
            raise CouldNotRun(f"{order.argv[0]} wrote more than {limit}, and was stopped")
        return orders.Executed(None, bytes(output), bytes(errors))

    def _kill_marked(self, mark: str) -> None:
        if self._state()["Running"]:
            self.lab.run_helper(
                f"end a command in {self.key}",
                ["sh", "-c", _KILL_MARKED, f"{_MARK}={mark}"],
                cap_add=["KILL", "SYS_PTRACE", "DAC_OVERRIDE"],
                pid_mode=f"container:{self.name}",
            )

    def _copy_out(self, paths: list[str]) -> list[bytes | None]:
        """Several files are copied while the container is frozen, so they are as a crash would leave them."""
        state = self._state()
        freezes = len(paths) > 1 and state["Running"] and not state["Paused"]
        if freezes:
            self.lab.api.pause(self.name)
        try:
            return [*map(self._archive_of, paths)]
        finally:
            if freezes:
                self.lab.api.unpause(self.name)

    def _archive_of(self, path: str) -> bytes | None:
        copy = io.BytesIO()
        try:
            chunks, _ = self.lab.api.get_archive(self.name, path)
        except NotFound:
            return None
        for chunk in chunks:
            if copy.write(chunk) and copy.tell() > MAX_COPY:
                raise CouldNotRun(
                    f"{path} is over the limit of {MAX_COPY >> 20} MiB for a copy from a container. "
                    "Work on it with a `command` task."
                )
        return copy.getvalue()

    def _copy_in(self, packed: bytes) -> None:
        self._state()
        self.lab.api.put_archive(self.name, "/", packed)

    def _delete(self, path: str) -> None:
        """The engine cannot remove a file. A helper can, if it is in a volume."""
        if not any(path.startswith(f"{volume.target}/") for volume in self.layout.volumes):
            raise CouldNotRun(f"{path} is not within a volume of {self.key}, so the lab cannot remove it")
        self.lab.run_helper(
            f"remove {path}",
            ["rm", "-rf", "--", path],
            cap_add=["DAC_OVERRIDE", "FOWNER"],
            volumes_from=[self.name],
        )

    def _state(self) -> dict[str, Any]:
        if not self._made_for:
            raise CouldNotRun(f"{self.key} has not started yet, so it has no files")
        state: dict[str, Any] = self.lab.api.inspect_container(self.name)["State"]
        return state
