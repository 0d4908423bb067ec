"""Serves the runner on standard input and output.

It holds one lab at a time, and keeps its fork servers warm between labs. When its input closes, however the
runner went, it leaves nothing behind.

Usage: `python -m cyberlab.supervisor [ARTIFACTS [--unsealed]]`. The flag says that programs do not hide their
memory, so that only Landlock can keep services apart.
"""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

from cyberlab.model.errors import CouldNotRun
from cyberlab.rpc.calls import AnyCall, Close, Obeyed, Open, Opened, Request, Wrote
from cyberlab.rpc.stream import frames
from cyberlab.runtimes.engine import Engine
from cyberlab.runtimes.processes import ForkServer
from cyberlab.supervisor.lab import Lab
from cyberlab.supervisor.outbox import Outbox
from cyberlab.system import landlock, linux


class Supervisor:
    def __init__(self, state: Path, artifacts: Path, outbox: Outbox) -> None:
        self._state = state
        self._artifacts = artifacts
        self._outbox = outbox
        self._forks: dict[tuple[str, ...], ForkServer] = {}
        self._engine = Engine(outbox.order)
        self._lab: Lab | None = None
        self._calls: set[asyncio.Task[None]] = set()

    async def serve(self, reader: asyncio.StreamReader) -> None:
        async for request in frames(reader, Request):
            if isinstance(request.call, Obeyed | Wrote):
                self._engine.hear(request.call)
                continue
            call = asyncio.create_task(self._answer(request))
            self._calls.add(call)
            call.add_done_callback(self._calls.discard)

    def shut_down(self) -> None:
        """Close the fork servers, each of which kills its children as it goes."""
        for call in self._calls:
            call.cancel()
        for forks in self._forks.values():
            forks.close()

    async def _answer(self, request: Request) -> None:
        try:
            self._outbox.respond(request.id, await self._perform(request.call))
        except (CouldNotRun, OSError) as error:
            self._outbox.respond(request.id, error=str(error))
        except Exception:
            self._outbox.respond(request.id, error=f"a bug in the supervisor:\n{traceback.format_exc()}")

    async def _perform(self, call: AnyCall) -> object:
        if isinstance(call, Close):
            await self._close()
            return None
        if self._lab:
            return await self._lab.perform(call)
        if isinstance(call, Open):
            return self._open(call)
        raise CouldNotRun("no lab is open")

    def _open(self, call: Open) -> Opened:
        key = (*call.folders, *call.preload)
        if key not in self._forks:
            self._forks[key] = ForkServer(self._state, call.folders, call.preload)
        root = Path(tempfile.mkdtemp(prefix="lab-", dir=self._state))
        self._outbox.restart_clock()
        place = (root, self._artifacts / root.name, self._forks[key], self._outbox)
        if call.members:
            from cyberlab.supervisor.compose_lab import ComposeLab

            self._lab = ComposeLab(*place, self._engine, call.members)
        else:
            self._lab = Lab(*place)
        return self._lab.open(call)

    async def _close(self) -> None:
        lab, self._lab = self._lab, None
        others = self._calls - {asyncio.current_task()}
        for call in others:
            call.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        if lab:
            await lab.close()


async def _supervise(state: Path, artifacts: Path) -> None:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    output, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
    supervisor = Supervisor(
        state, artifacts, Outbox(lambda data: None if output.is_closing() else output.write(data))
    )
    serving = asyncio.create_task(supervisor.serve(reader))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, serving.cancel)
    try:
        with suppress(asyncio.CancelledError):
            await serving
    finally:
        supervisor.shut_down()


def main() -> None:
    linux.hide_memory()
    if "--unsealed" in sys.argv[2:] and not landlock.is_usable():
        sys.exit(
            "a traced service could read the others' secrets, because this engine offers no Landlock. "
            "That takes Linux 5.19 or later with Landlock enabled. Use such an engine, or -c local."
        )
    bytes(1 << 20)  # once it has freed a block this large, glibc stops mapping fresh pages for each socket read
    state = Path(tempfile.mkdtemp(prefix="cyberlab-"))
    (state / "cache").mkdir()
    try:
        asyncio.run(_supervise(state, Path(sys.argv[1]) if sys.argv[1:] else state / "artifacts"))
    except CouldNotRun as error:
        sys.exit(str(error))
    finally:
        shutil.rmtree(state, ignore_errors=True)
    os._exit(0)  # the runner waits for this, and has no use for the interpreter's own clean-up


if __name__ == "__main__":
    main()
