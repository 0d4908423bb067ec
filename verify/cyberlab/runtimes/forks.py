"""The supervisor's side of the fork servers, and the programs that one lab has started through them."""

import asyncio
import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from cyberlab.model.errors import CouldNotRun
from cyberlab.rpc.calls import CommandOutcome
from cyberlab.runtimes import shared_memory
from cyberlab.runtimes.disk import CANNOT_TRACE
from cyberlab.runtimes.output import Output
from cyberlab.runtimes.processes import TIMEOUT, Process
from cyberlab.system import linux

MAX_OUTPUT = 16 * 1024 * 1024
_USUAL_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)
_MANY_FILES = 65536
_FAIR_TURN, _LOOK_EVERY = 0.1, 0.01
_FORKS_AT_ONCE = 64
"""Their orders fit in a socket's buffer."""

Sink = Callable[[bytes], None]


def allow_many_files() -> None:
    """A supervisor needs them for its many labs. Programs still get the usual limit."""
    soft, hard = _USUAL_FILES
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MANY_FILES)), hard))


class ForkServer:
    def __init__(
        self,
        command: Callable[[Path], Sequence[str]],
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        """`command` is given the folder for the keepers' notes."""
        self._notes = Path(tempfile.mkdtemp(prefix="cyberlab-notes-"))
        """Not in the lab's state, which the first fork server to go removes."""
        self._control, theirs = socket.socketpair()
        self._output = _Pipe(lambda data: None)  # so that Python sets up its streams as it would for a service
        with theirs:
            self._process = subprocess.Popen(
                command(self._notes),
                env=env,
                cwd=cwd,
                stdin=theirs.fileno(),
                stdout=self._output.inlet,
                stderr=self._output.inlet if env else None,
                start_new_session=True,
            )
        os.close(self._output.inlet)
        self._control.setblocking(False)
        self.forking = asyncio.Semaphore(_FORKS_AT_ONCE)
        self._sweeping = asyncio.Lock()
        self._has_forked = False

    @classmethod
    def for_services(cls, state: Path, folders: Sequence[str], preload: Sequence[str]) -> "ForkServer":
        command = [sys.executable, "-P", "-u", "-m", "cyberlab.runtimes.forkserver"]
        return cls(lambda notes: [*command, json.dumps([str(state), str(notes), folders, preload])])

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    async def first_line(self) -> bytes:
        line = b""
        while not line.endswith(b"\n") and (
            more := await asyncio.get_running_loop().sock_recv(self._control, 65536)
        ):
            line += more
        return line

    async def fork(
        self, channel: socket.socket, pipes: Sequence["_Pipe"], disk: socket.socket | None
    ) -> Process:
        reports, theirs = socket.socketpair()
        with channel, theirs, disk or nullcontext(), suppress(ConnectionError):
            descriptors = [channel.fileno(), theirs.fileno(), pipes[0].inlet, pipes[-1].inlet]
            socket.send_fds(self._control, [b"F"], descriptors + ([disk.fileno()] if disk else []))
        for pipe in pipes:
            os.close(pipe.inlet)
        reader, writer = await asyncio.open_connection(sock=reports)

        def finish() -> None:
            writer.close()
            for pipe in pipes:
                pipe.close()

        pids = b""
        try:
            with suppress(TimeoutError, ConnectionError):
                async with asyncio.timeout(TIMEOUT):
                    pids = await reader.readline()
        finally:
            if not pids:
                finish()
        if not pids:
            raise CouldNotRun(
                "the fork server is gone or stuck; does a `python` module block as it is imported?"
            )
        self._has_forked = True
        keeper, pid = map(int, pids.split())
        return Process(keeper, pid, self._notes, reader, finish)

    async def kill_orphans(self) -> None:
        """Return once nothing is left of the programs whose keepers were killed."""
        loop = asyncio.get_running_loop()
        with suppress(TimeoutError, ConnectionError):
            async with self._sweeping, asyncio.timeout(TIMEOUT):
                await loop.sock_sendall(self._control, b"K")
                if await loop.sock_recv(self._control, 1) == b"K":
                    return
        raise CouldNotRun("the fork server did not confirm that the lab's processes are gone")

    def close(self) -> None:
        self._control.close()
        try:
            self._process.wait(timeout=TIMEOUT if self._has_forked else 2)
        except subprocess.TimeoutExpired:  # still importing, so it has no children
            self._process.kill()
        self._output.close()
        shutil.rmtree(self._notes, ignore_errors=True)


class Forks:
    """The programs of one lab."""

    def __init__(self, server: ForkServer, state: Path) -> None:
        self._server = server
        self._state = state
        self._processes: dict[Process, ForkServer] = {}

    async def spawn(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        output: Sink,
        errors: Sink | None = None,
        *,
        python: str | None = None,
        template: ForkServer | None = None,
        stdin: Path | None = None,
        disk: socket.socket | None = None,
    ) -> Process:
        """Return once the program runs, or raise `CannotRun`. Its keeper takes over the socket `disk`."""
        orders = {"argv": argv, "env": env, "cwd": cwd, "python": python, "stdin": stdin, "files": _USUAL_FILES}
        server = template or self._server
        channel, theirs = socket.socketpair()
        with channel:
            async with server.forking:
                process = await server.fork(theirs, [_Pipe(sink) for sink in (output, errors) if sink], disk)
            self._processes[process] = server
            loop = asyncio.get_running_loop()
            channel.setblocking(False)
            with suppress(ConnectionError):
                await loop.sock_sendall(channel, json.dumps(orders, default=str).encode() + b"\n")
                if reason := await loop.sock_recv(channel, 4096):
                    raise CannotRun(python or argv[0], reason.decode(errors="replace"))
        return process

    async def run(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, timeout: float, stdin: str = ""
    ) -> CommandOutcome:
        output, errors, process = Output(MAX_OUTPUT), Output(MAX_OUTPUT), None

        def bounded(into: Output) -> Sink:
            def add(data: bytes) -> None:
                into.add(data)
                if into.is_cut and process:
                    process.begin_kill()

            return add

        with tempfile.NamedTemporaryFile(dir=self._state) as given:
            given.write(stdin.encode())
            given.flush()
            process = await self.spawn(argv, env, cwd, bounded(output), bounded(errors), stdin=Path(given.name))
            try:
                code = await process.wait(timeout)
            finally:
                await process.kill()
        if output.is_cut or errors.is_cut:
            raise CouldNotRun(f"{argv[0]} wrote more than the limit of {MAX_OUTPUT >> 20} MiB, and was stopped")
        return CommandOutcome(code, output.text(), errors.text())

    async def await_idle(self, timeout: float) -> None:
        """Return once every thread sleeps, or has had a core for long enough to show that it never will."""
        began: dict[int, float] = {}
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            keepers = [process.keeper for process in self._processes if not process.ended.done()]
            pids = (pid for keeper in keepers for pid in linux.descendants_of(keeper))
            running = [each for pid in pids for each in linux.running_threads(pid).items()]
            if all(seconds - began.setdefault(thread, seconds) >= _FAIR_TURN for thread, seconds in running):
                return
            await asyncio.sleep(_LOOK_EVERY)

    async def kill_all(self) -> None:
        """Return once no process is left, and none of their shared memory."""
        await asyncio.gather(*(process.kill() for process in self._processes if not process.ended.done()))
        for server in {server for process, server in self._processes.items() if process.lost_its_keeper}:
            await server.kill_orphans()
        shared_memory.remove(process.notes for process in self._processes)


class CannotRun(CouldNotRun):
    def __init__(self, program: str, reason: str) -> None:
        remedy = (
            "Run it on another machine, or without `watch_disk`."
            if reason.startswith(CANNOT_TRACE)
            else "Install the program, or run with -c docker if the lab's image has it."
        )
        super().__init__(f"cannot run {program}: {reason}\n{remedy}")


class _Pipe:
    def __init__(self, sink: Sink) -> None:
        self._outlet, self.inlet = os.pipe()
        self._sink = sink
        self._loop = asyncio.get_running_loop()
        os.set_blocking(self._outlet, False)
        self._loop.add_reader(self._outlet, self._read)

    def close(self) -> None:
        for _ in range(32):  # what the pipe still holds; a process that got away could write for ever
            if not self._read():
                break
        self._loop.remove_reader(self._outlet)
        os.close(self._outlet)

    def _read(self) -> bool:
        with suppress(BlockingIOError):
            if data := os.read(self._outlet, 65536):
                self._sink(data)
                return True
            self._loop.remove_reader(self._outlet)
        return False
