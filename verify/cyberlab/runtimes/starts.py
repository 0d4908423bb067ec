"""Chooses how each of a service's processes is started: cold, recorded, or from a template."""

import socket
from pathlib import Path

from cyberlab.model.lab import Program
from cyberlab.runtimes.forks import Sink
from cyberlab.runtimes.processes import Process
from cyberlab.runtimes.site import Site
from cyberlab.runtimes.warm.program import recognise
from cyberlab.runtimes.warm.templates import EACH, Start, WarmService


class Starts:
    def __init__(self, name: str, data_dir: Path, site: Site) -> None:
        self.is_warm = False
        """Whether one has come from a template, or has been recorded for that."""
        self._name = name
        self._data_dir = data_dir
        self._site = site
        self._recording: WarmService | None = None
        self._used: list[int] = []
        """The templates of the processes that this play has met, the latest last."""

    async def spawn(
        self, program: Program, env: dict[str, str], log: Sink, disk: socket.socket | None
    ) -> Process:
        argv, template = [*(program.command or [self._name]), *program.args], None
        may_be_warm = program.command and not disk
        if (
            may_be_warm
            and program.exploration
            and (python := recognise(argv, env["PATH"], self._data_dir))
            and (warm := self._site.templates.of(program.exploration, self._name))
        ):
            start, unused = Start(python, env, self._site.root), sorted({*range(EACH)} - {*self._used})
            if recorded := warm.record(start):
                argv, self._recording, self.is_warm = recorded, warm, True
            elif unused and (template := await warm.template(start, unused[0], program.ready_timeout)):
                argv, self.is_warm = [*python.interpreter, *python.argv], True
                self._used.append(unused[0])
        return await self._site.forks.spawn(
            argv, env, self._data_dir, log, python=program.python, template=template, disk=disk
        )

    def play_ended(self, *, is_kept: bool = False) -> None:
        self._used = self._used[-1:] if is_kept else []
        if self._recording:
            self._recording.is_recorded = True
