"""Answers the runner's calls. A stream holds one lab at a time, and all streams share the warm processes."""

import asyncio
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cyberlab.model.errors import CouldNotRun
from cyberlab.rpc.calls import AnyCall, Close, Obeyed, Open, Opened, Request, Wrote
from cyberlab.rpc.stream import frames
from cyberlab.runtimes.engine import Engine
from cyberlab.runtimes.forks import Forks, ForkServer, allow_many_files
from cyberlab.runtimes.snapshots import Snapshots
from cyberlab.runtimes.warm.templates import Templates
from cyberlab.supervisor.lab import Lab, Place
from cyberlab.supervisor.outbox import Outbox

_THREADS = 1024
"""A query that waits for a lock in one lab must not keep another lab's from running."""


class Supervisor:
    def __init__(self, state: Path, artifacts: Path) -> None:
        self._state = state
        self._artifacts = artifacts
        self._forks: dict[tuple[str, ...], ForkServer] = {}
        self._templates = Templates(state)
        self._snapshots = Snapshots(state)
        self._streams: set[_Stream] = set()
        allow_many_files()
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self._fail)
        loop.set_default_executor(ThreadPoolExecutor(_THREADS))

    async def serve(self, reader: asyncio.StreamReader, output: asyncio.WriteTransport) -> None:
        """A lab that is still open when its stream ends goes with the supervisor."""
        stream = _Stream(self, Outbox(lambda data: None if output.is_closing() else output.write(data)))
        self._streams.add(stream)
        try:
            async for request in frames(reader, Request):
                stream.take(request)
        finally:
            stream.cancel_calls()

    def shut_down(self) -> None:
        """Close the fork servers, each of which kills its children as it goes."""
        self._templates.close()
        for server in self._forks.values():
            server.close()

    def make_lab(self, call: Open, outbox: Outbox, engine: Engine) -> Lab:
        key = (*call.folders, *call.preload)
        if key not in self._forks:
            self._forks[key] = ForkServer.for_services(self._state, call.folders, call.preload)
        root = Path(tempfile.mkdtemp(prefix="lab-", dir=self._state))
        forks = Forks(self._forks[key], self._state)
        place = Place(root, self._artifacts / root.name, forks, self._templates, self._snapshots, outbox)
        if not call.members:
            return Lab(place)
        from cyberlab.supervisor.compose_lab import ComposeLab

        return ComposeLab(place, engine, call.members)

    def _fail(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Nothing says which lab a stray error is of, so the record of none can be trusted."""
        for stream in self._streams:
            if stream.lab:
                stream.lab.fail(context.get("exception") or Exception(context["message"]))


class _Stream:
    def __init__(self, supervisor: Supervisor, outbox: Outbox) -> None:
        self.lab: Lab | None = None
        self._supervisor = supervisor
        self._outbox = outbox
        self._engine = Engine(outbox.order)
        self._calls: set[asyncio.Task[None]] = set()

    def take(self, request: Request) -> None:
        if isinstance(request.call, Obeyed | Wrote):
            self._engine.hear(request.call)
            return
        call = asyncio.create_task(self._answer(request))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)

    def cancel_calls(self) -> set[asyncio.Task[None]]:
        others = self._calls - {asyncio.current_task()}
        for call in others:
            call.cancel()
        return others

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
        if self.lab:
            return await self.lab.perform(call)
        if isinstance(call, Open):
            return self._open(call)
        raise CouldNotRun("no lab is open")

    def _open(self, call: Open) -> Opened:
        self._outbox.restart_clock()
        self.lab = self._supervisor.make_lab(call, self._outbox, self._engine)
        return self.lab.open(call)

    async def _close(self) -> None:
        lab, self.lab = self.lab, None
        await asyncio.gather(*self.cancel_calls(), return_exceptions=True)
        if lab:
            await lab.close()
