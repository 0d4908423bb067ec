"""The supervisor's side of the fork server: it starts programs, and signals them with all their descendants."""

import asyncio
import json
import os
import resource
import shutil
import signal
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
from cyberlab.system import linux

MAX_OUTPUT = 16 * 1024 * 1024
_TIMEOUT = 60

Sink = Callable[[bytes], None]


class Process:
    """A program and its descendants. When the program ends, its keeper kills the rest."""

    def __init__(
        self, keeper: int, pid: int, reports: asyncio.StreamReader, finish: Callable[[], None]
    ) -> None:
        self.keeper = keeper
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
        deadline = time.monotonic() + _TIMEOUT
        stopped: list[int] | None = None
        while (pids := self._signal_all(signal.SIGSTOP)) != stopped:  # one may have forked before it stopped
            stopped = None if any(map(linux.is_awake, pids)) else pids
            if time.monotonic() > deadline:
                raise CouldNotRun(f"process {self._pid} did not pause within {_TIMEOUT} s")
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

    async def kill(self) -> None:
        self.begin_kill()
        if await self.wait(_TIMEOUT) is None:
            raise CouldNotRun(f"process {self._pid} outlived SIGKILL by {_TIMEOUT} s")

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
            return -signal.SIGKILL
        finally:
            finish()


class ForkServer:
    def __init__(self, state: Path, folders: Sequence[str], preload: Sequence[str]) -> None:
        self._state = state
        self._notes = Path(tempfile.mkdtemp(prefix="cyberlab-notes-"))
        """Not in `state`, which the first fork server to go removes."""
        self._control, theirs = socket.socketpair()
        with theirs:
            orders = json.dumps([str(state), str(self._notes), folders, preload])
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "cyberlab.runtimes.forkserver", orders],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._control.setblocking(False)
        self._running: set[Process] = set()

    async def spawn(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        output: Sink,
        errors: Sink | None = None,
        *,
        python: str | None = None,
        stdin: Path | None = None,
        disk: socket.socket | None = None,
    ) -> Process:
        """Return once the program runs, or raise `CannotRun`. Its keeper takes over the socket `disk`."""
        orders = {"argv": argv, "env": env, "cwd": cwd, "python": python, "stdin": stdin}
        channel, theirs = socket.socketpair()
        with channel:
            process = await self._fork(theirs, [_Pipe(sink) for sink in (output, errors) if sink], disk)
            loop = asyncio.get_running_loop()
            channel.setblocking(False)
            with suppress(ConnectionError):
                await loop.sock_sendall(channel, json.dumps(orders, default=str).encode() + b"\n")
                if reason := await loop.sock_recv(channel, 4096):
                    raise CannotRun(python or argv[0], reason.decode(errors="replace"))
        return process

    async def _fork(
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
                pids = await asyncio.wait_for(reader.readline(), _TIMEOUT)
        finally:
            if not pids:
                finish()
        if not pids:
            raise CouldNotRun(
                "the fork server is gone or stuck; does a `python` module block as it is imported?"
            )
        keeper, pid = map(int, pids.split())
        process = Process(keeper, pid, reader, finish)
        self._running.add(process)
        process.ended.add_done_callback(lambda _: self._running.discard(process))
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

    def remove_shared_memory(self, processes: Sequence[Process]) -> None:
        shared_memory.remove(self._notes / str(process.keeper) for process in processes)

    async def kill_all(self) -> None:
        """Return once no process is left, and none of their shared memory."""
        ending = [process.ended for process in self._running]
        loop = asyncio.get_running_loop()
        with suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(_TIMEOUT):
                await loop.sock_sendall(self._control, b"K")
                if await loop.sock_recv(self._control, 1) == b"K":
                    await asyncio.gather(*ending)
                    return
        raise CouldNotRun("the fork server did not confirm that the lab's processes are gone")

    def close(self) -> None:
        self._control.close()
        try:
            self._process.wait(timeout=_TIMEOUT if self._running else 2)
        except subprocess.TimeoutExpired:  # still importing, so it has no children
            self._process.kill()
        shutil.rmtree(self._notes, ignore_errors=True)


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
