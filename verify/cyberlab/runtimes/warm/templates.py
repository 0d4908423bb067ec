"""The supervisor's side of warm starts: for each service, its record and its templates."""

import asyncio
import json
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from cyberlab.runtimes.forks import ForkServer
from cyberlab.runtimes.warm import plan
from cyberlab.runtimes.warm.program import Program
from cyberlab.runtimes.warm.recorder import Import
from cyberlab.runtimes.warm.template import KEEPS_PATHS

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

    def in_folder(self, folder: Path) -> "Start":
        def moved(text: str) -> str:
            return text.replace(str(self.root), str(folder))

        program = self.program._replace(argv=[*map(moved, self.program.argv)])
        return Start(program, {name: moved(value) for name, value in self.env.items()}, folder)


class WarmService:
    """Its first start is recorded. What differs between that and the next is taken to differ in every lab."""

    def __init__(self, name: str, state: Path) -> None:
        self.is_recorded = False
        """Whether the play of its first start has ended."""
        self._root = Path(tempfile.mkdtemp(prefix="lab-", dir=state))
        self._home = self._root / "data" / name
        self._first: Start | None = None
        self._shared: Start | None = None
        """What every lab has in common."""
        self._varying: set[str] = set()
        self._templates: dict[int, asyncio.Task[ForkServer | None]] = {}
        self._servers: list[ForkServer] = []
        for folder in (self._home, self._root / "tmp"):
            folder.mkdir(parents=True)

    def record(self, start: Start) -> list[str] | None:
        """Return the command that records a start, unless one has been recorded."""
        if self._first:
            return None
        self._first, (interpreter, argv) = start.in_folder(self._root), start.program
        orders = json.dumps([str(self._root / "imports"), str(start.root)])
        return [*interpreter, _BOOT, "record", orders, *interpreter, *argv]

    async def template(self, start: Start, number: int, timeout: float) -> ForkServer | None:
        """Return `None` if this start has to be cold."""
        if not (self.is_recorded and self._first):
            return None
        start = start.in_folder(self._root)
        if not self._shared:
            self._varying = {name for name, _ in self._first.env.items() ^ start.env.items()}
            pairs = zip(start.program.argv, self._first.program.argv, strict=False)
            argv = [one if one == other else "" for one, other in pairs]
            self._shared = Start(start.program._replace(argv=argv), self._steady(start.env), self._root)
        if (self._steady(start.env), start.program.interpreter) != (
            self._shared.env,
            self._first.program.interpreter,
        ):
            return None
        if number not in self._templates:
            self._templates[number] = asyncio.create_task(self._build(self._shared, timeout))
        server = await asyncio.shield(self._templates[number])
        return server if server and server.is_running else None

    def close(self) -> None:
        for building in self._templates.values():
            building.cancel()
        for server in self._servers:
            server.close()

    def _steady(self, env: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in env.items() if name not in self._varying}

    async def _build(self, shared: Start, timeout: float) -> ForkServer | None:
        paths = {name for name, value in shared.env.items() if str(self._root) in value}
        if any(map(_READ_AT_START.fullmatch, self._varying | paths)):
            return None
        with suppress(OSError, msgspec.DecodeError):  # a timeout is the former
            record = msgspec.json.Decoder(Import).decode_lines((self._root / "imports").read_bytes())
            varying, failed = self._varying, None
            for _ in range(_TRIES):
                imports = plan.choose(record, varying, before=failed)
                server = self._start(shared, imports, any(paths.intersection(each.reads) for each in imports))
                if not (answer := await asyncio.wait_for(server.first_line(), timeout)):
                    return server
                varying, failed = (varying | paths, failed) if answer == KEEPS_PATHS else (varying, answer)
        return None

    def _start(self, shared: Start, imports: Sequence[Import], reads_paths: bool) -> ForkServer:
        def command(notes: Path) -> list[str]:
            orders = {
                "imports": [(each.name, each.succeeded, each.file) for each in imports],
                "reads_paths": reads_paths,
                "argv": shared.program.argv,
                "folder": self._root.name,
                "notes": str(notes),
            }
            (file := self._root / f"plan-{len(self._servers)}").write_text(json.dumps(orders))
            return [*shared.program.interpreter, _BOOT, "serve", str(file)]

        self._servers.append(ForkServer(command, shared.env, self._home))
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
