"""The supervisor's side of the fork server: starting, signalling and awaiting process groups."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cyberlab.errors import CouldNotRun
from cyberlab.lab import linux

MAX_OUTPUT = 16 * 1024 * 1024
_PATIENCE = 60


class Output:
    """The last `limit` bytes or so of what a process wrote, from the start of a line."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._data = bytearray()
        self.cut = False

    def add(self, data: bytes) -> None:
        self._data += data
        if len(self._data) > self._limit:
            del self._data[: self._data.find(b"\n", self._limit // 4) + 1 or len(self._data)]
            self.cut = True

    def __bytes__(self) -> bytes:
        return (b"[earlier output was dropped]\n" if self.cut else b"") + self._data

    def tail(self, lines: int = 20) -> str:
        return b"\n".join(self._data.rstrip().rsplit(b"\n", lines)[-lines:]).decode(errors="replace")


class Process:
    """The leader of a process group. When it ends, the rest of the group is killed."""

    def __init__(self, pid: int, ended: asyncio.Task[int]) -> None:
        self.pid = pid
        self.ended = ended

    def signal(self, number: signal.Signals) -> None:
        if not self.ended.done():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    async def wait(self, timeout: float) -> int | None:
        done, _ = await asyncio.wait([self.ended], timeout=timeout)
        return self.ended.result() if done else None

    async def pause(self) -> None:
        """Returns once no thread of the group can answer any more."""
        deadline = time.monotonic() + _PATIENCE
        self.signal(signal.SIGSTOP)
        while linux.is_awake(self.pid):
            if time.monotonic() > deadline:
                raise CouldNotRun(f"process {self.pid} did not pause within {_PATIENCE} s")
            await asyncio.sleep(0.001)

    async def kill(self) -> None:
        self.signal(signal.SIGKILL)
        if await self.wait(_PATIENCE) is None:
            raise CouldNotRun(f"process {self.pid} outlived SIGKILL by {_PATIENCE} s")


class Finished(NamedTuple):
    code: int | None
    """`None` when it was killed for taking too long."""
    stdout: str
    stderr: str


class ForkServer:
    def __init__(self, state: Path, folders: Sequence[str], preload: Sequence[str]) -> None:
        self._state = state
        self._control, theirs = socket.socketpair()
        with theirs:
            orders = json.dumps([str(state), folders, preload])
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "cyberlab.lab.forkserver", orders],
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
        output: Output,
        *,
        python: str | None = None,
        stdin: Path | None = None,
        stderr: Path | None = None,
    ) -> Process:
        orders = {"argv": argv, "env": env, "cwd": cwd, "python": python, "stdin": stdin, "stderr": stderr}
        channel, theirs = socket.socketpair()
        pipe, its_output = os.pipe()
        try:
            with theirs, suppress(ConnectionError):
                socket.send_fds(self._control, [b"F"], [theirs.fileno(), its_output])
        finally:
            os.close(its_output)
        reader, writer = await asyncio.open_connection(sock=channel)
        writer.write(json.dumps(orders, default=str).encode() + b"\n")
        pid = None
        with suppress(TimeoutError, ConnectionError):
            pid = await asyncio.wait_for(reader.readline(), _PATIENCE)
        if not pid:
            os.close(pipe)
            raise CouldNotRun(
                "the fork server is gone or stuck; does a `python` module block as it is imported?"
            )
        process = Process(int(pid), asyncio.create_task(_watch(reader, writer, pipe, output)))
        self._running.add(process)
        process.ended.add_done_callback(lambda _: self._running.discard(process))
        return process

    async def run(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, timeout: float, stdin: str = ""
    ) -> Finished:
        output = Output(MAX_OUTPUT)
        with tempfile.TemporaryDirectory(dir=self._state) as scratch:
            given, errors = Path(scratch, "stdin"), Path(scratch, "stderr")
            given.write_bytes(stdin.encode())
            errors.touch()
            process = await self.spawn(argv, env, cwd, output, stdin=given, stderr=errors)
            code = await process.wait(timeout)
            await process.kill()
            if output.cut or errors.stat().st_size > MAX_OUTPUT:
                raise CouldNotRun(f"{argv[0]} wrote more than the limit of {MAX_OUTPUT >> 20} MiB")
            return Finished(code, bytes(output).decode(errors="replace"), errors.read_text("utf-8", "replace"))

    async def kill_all(self) -> None:
        """Returns once no descendant is left, not even one that left its group."""
        ending = [process.ended for process in self._running]
        loop = asyncio.get_running_loop()
        with suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(_PATIENCE):
                await loop.sock_sendall(self._control, b"K")
                if await loop.sock_recv(self._control, 1) == b"K":
                    await asyncio.gather(*ending)
                    return
        raise CouldNotRun("the fork server did not confirm that the lab's processes are gone")

    def close(self) -> None:
        self._control.close()
        try:
            self._process.wait(timeout=2)
        except subprocess.TimeoutExpired:  # still importing, so it has no children
            self._process.kill()


async def _watch(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, pipe: int, output: Output) -> int:
    loop = asyncio.get_running_loop()

    def read() -> bool:
        with suppress(BlockingIOError):
            if data := os.read(pipe, 65536):
                output.add(data)
                return True
            loop.remove_reader(pipe)
        return False

    os.set_blocking(pipe, False)
    loop.add_reader(pipe, read)
    try:
        code = b""
        with suppress(ConnectionError):
            code = await reader.readline()
        for _ in range(32):  # what the pipe still holds; a stray grandchild could write for ever
            if not read():
                break
        return int(code or -signal.SIGKILL)
    finally:
        loop.remove_reader(pipe)
        os.close(pipe)
        writer.close()
