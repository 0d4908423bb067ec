"""Runs a play and, instead of taking its evidence, keeps its lab open until it is cancelled."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cyberlab.errors import CouldNotRun
from cyberlab.lab.connections.pool import Pool
from cyberlab.lab.messages import Event, ServiceEvent
from cyberlab.playbook.load import Play
from cyberlab.playbook.play import Outcome, perform
from cyberlab.playbook.session import Session
from cyberlab.report.terminal import PlayReport, Terminal, printable
from cyberlab.trace import TaskEvent
from cyberlab.verdict import Verdict

_WATCH_EVERY = 0.25


@dataclass
class Hold:
    pool: Pool
    terminal: Terminal
    judged: bool
    """Whether the play has tasks of its own, and so a verdict to show."""
    verdict: Verdict = Verdict.INCONCLUSIVE
    _released: asyncio.Event = field(default_factory=asyncio.Event)
    _reported: int = 0

    async def run(self, play: Play, extra_vars: Mapping[str, Any]) -> None:
        async with self.pool.lease(play.needs) as connection:
            session, report = Session(play, connection, extra_vars), PlayReport(self.terminal, play)
            performing = asyncio.create_task(perform(session, report, None, lambda o: self._stay(o, report)))
            try:
                await asyncio.wait([performing])
            except asyncio.CancelledError:  # `perform` passes none on to its last step, which is the holding
                self._released.set()
                performing.cancel()
            outcome = await performing
        for _, trouble in outcome.findings[self._reported :]:
            raise CouldNotRun(trouble)
        self.terminal.write("\nThe lab is closed, and its state is gone.")

    async def _stay(self, outcome: Outcome, report: PlayReport) -> None:
        session = outcome.session
        is_up = session.launched and not _setup_failed(session) and not self._released.is_set()
        if self.judged or not is_up:
            report.ended(outcome, None)
        self._reported = len(outcome.findings)
        if not is_up:
            return
        message = printable(session.masker.text(_hand_out(session))).rstrip()
        self.verdict = outcome.verdict if self.judged else Verdict.PASSED
        channel = session.connection.channel
        channel.on_event = self._tell  # and no longer to the trace, which would grow for as long as it is open
        title = self.terminal.style(f"The lab {session.play.lab.name} is up.", bold=True)
        self.terminal.write(f"{title}\n\n{message}\n\n{self.terminal.style('Ctrl-C closes it.')}")
        while not self._released.is_set() and not channel.broken:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._released.wait(), _WATCH_EVERY)

    def _tell(self, event: Event) -> None:
        if isinstance(event, ServiceEvent) and event.state == "exited":
            self.terminal.write(self.terminal.style(f"{event.name} exited with {event.exit_code}", "failed"))


def _setup_failed(session: Session) -> bool:
    return any(
        phase == "setup" and isinstance(event, TaskEvent) and event.result in ("failed", "inconclusive")
        for phase, event in session.trace.entries
    )


def _hand_out(session: Session) -> str:
    """Write the lab's `up.files`, and give its `up.message`: by default, each service's address."""
    handout, services = session.play.lab.file.up, session.variables["services"]
    if not services:
        raise CouldNotRun("the lab has no service to hold open")
    # Beside the services' folders, the supervisor removes it even if the runner is killed. No service can
    # have this name.
    folder = Path(next(iter(services.values()))["data_dir"]).with_name("_up")
    scope = session.variables | {"up_dir": str(folder)}
    try:
        folder.mkdir(0o700)
        for name, content in handout.files.items():
            with open(folder / name, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(content.render(scope).encode())
    except OSError as error:
        raise CouldNotRun(f"cannot write the lab's `up.files`: {error.strerror}") from None
    if handout.message:
        return handout.message.render(scope)
    width = max(map(len, services))
    lines = [f"{name:<{width}}  {address['url']}" for name, address in services.items()]
    return "\n".join([*lines, *(str(folder / name) for name in handout.files)])
