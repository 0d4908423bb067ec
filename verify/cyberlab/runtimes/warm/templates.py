"""The supervisor's side of warm starts: for each service, its record and its templates."""

import asyncio
import json
import re
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from cyberlab.runtimes.forks import ForkServer
from cyberlab.runtimes.warm.plan import Plan
from cyberlab.runtimes.warm.program import Program
from cyberlab.runtimes.warm.recorder import Import
from cyberlab.runtimes.warm.template import Report

EACH = 2
"""Templates for each service: one for its first start in a play, and one for a restart."""

_BOOT = str(Path(__file__).with_name("boot.py"))
_READ_AT_START = re.compile(r"PYTHON.*|LD_.*|LC_.*|LANG|TZ|PATH")
_TRIES = 4


class Start(NamedTuple):
    program: Program
    env: Mapping[str, str]
    root: Path
    """Of its lab."""

    def env_in(self, root: Path) -> dict[str, str]:
        return {name: value.replace(str(self.root), str(root)) for name, value in self.env.items()}


class WarmService:
    """Its first start is recorded. What differs between that and the next is taken to differ in every lab."""

    def __init__(self, name: str, state: Path) -> None:
        self.is_recorded = False
        """Whether the play of its first start has ended."""
        self._root = Path(tempfile.mkdtemp(prefix="lab-", dir=state))
        self._home = self._root / "data" / name
        self._first: Start | None = None
        self._varying: set[str] | None = None
        self._plan: Plan | None = None
        self._templates: dict[int, asyncio.Task[ForkServer | None]] = {}
        self._servers: list[ForkServer] = []
        for folder in (self._home, self._root / "tmp"):
            folder.mkdir(parents=True)

    def record(self, start: Start) -> list[str] | None:
        """Return the command that records a start, unless one has been recorded."""
        if self._first:
            return None
        self._first, (interpreter, argv) = start, start.program
        orders = json.dumps([str(self._root / "imports"), str(start.root)])
        return [*interpreter, _BOOT, "record", orders, *interpreter, *argv]

    async def template(self, start: Start, number: int, timeout: float) -> ForkServer | None:
        """Return `None` if this start has to be cold."""
        if not (self.is_recorded and (first := self._first)):
            return None
        env = start.env_in(self._root)
        differing = {name for name, _ in first.env_in(self._root).items() ^ env.items()}
        if self._varying is None:
            self._varying = differing
        if differing - self._varying or start.program.interpreter != first.program.interpreter:
            return None
        if number not in self._templates:
            steady = {name: value for name, value in env.items() if name not in self._varying}
            building = self._build(first.program, steady, self._varying, timeout)
            self._templates[number] = asyncio.create_task(building)
        server = await asyncio.shield(self._templates[number])
        return server if server and server.is_running else None

    def close(self) -> None:
        for building in self._templates.values():
            building.cancel()
        for server in self._servers:
            server.close()

    async def _build(
        self, program: Program, env: dict[str, str], varying: set[str], timeout: float
    ) -> ForkServer | None:
        paths = {name for name, value in env.items() if str(self._root) in value}
        if any(map(_READ_AT_START.fullmatch, varying | paths)):
            return None
        with suppress(OSError, msgspec.DecodeError):  # no record, a timeout, or a template that crashed
            if not self._plan:
                record = msgspec.json.Decoder(Import).decode_lines((self._root / "imports").read_bytes())
                self._plan = Plan(record, varying, paths)
            for _ in range(_TRIES):
                server = self._start(program, env, self._plan)
                report = msgspec.json.decode(await asyncio.wait_for(server.first_line(), timeout), type=Report)
                if report == Report():
                    return server
                self._plan.narrow(report)
        return None

    def _start(self, program: Program, env: dict[str, str], plan: Plan) -> ForkServer:
        def command(notes: Path) -> list[str]:
            orders = {
                "imports": [(each.name, each.succeeded, each.digest) for each in plan.imports],
                "reads_paths": bool(plan.reading_paths),
                "program": program.argv[0],
                "folder": self._root.name,
                "notes": str(notes),
            }
            (file := self._root / f"plan-{len(self._servers)}").write_text(json.dumps(orders))
            return [*program.interpreter, _BOOT, "serve", str(file)]

        self._servers.append(ForkServer(command, env, self._home))
        return self._servers[-1]


class Templates:
    """Those of one exploration at a time."""

    def __init__(self, state: Path) -> None:
        self._state = state
        self._exploration = ""
        self._services: dict[str, WarmService] = {}

    def of(self, exploration: str, service: str) -> WarmService | None:
        if sys.platform != "linux":  # elsewhere a fork is not safe once system libraries have been loaded
            return None
        if exploration != self._exploration:
            self.close()
            self._exploration = exploration
        if service not in self._services:
            self._services[service] = WarmService(service, self._state)
        return self._services[service]

    def close(self) -> None:
        while self._services:
            self._services.popitem()[1].close()
