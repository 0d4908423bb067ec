"""Runs a play and, instead of taking its evidence, keeps its lab open until it is cancelled."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path

from cyberlab.lab.connections.pool import Pool
from cyberlab.model.errors import BadUsage, CouldNotRun
from cyberlab.model.events import LabEvent, ServiceEvent
from cyberlab.model.verdict import Verdict
from cyberlab.playbook.play import Play
from cyberlab.report.terminal import PlayReport, Terminal, printable
from cyberlab.rpc.calls import Close
from cyberlab.runner.play import perform
from cyberlab.runner.session import Session

_WATCH_EVERY = 0.25


@dataclass
class Hold:
    pool: Pool
    terminal: Terminal
    judged: bool
    """Whether the play has tasks of its own, and so a verdict to show."""
    verdict: Verdict = Verdict.INCONCLUSIVE

    async def run(self, play: Play) -> None:
        async with self.pool.lease(play.needs) as connection:
            session, report = Session(play, connection), PlayReport(self.terminal, play)
            task = asyncio.current_task()
            try:
                result = await perform(session, report, leave_open=True)
                setup_failed = any(each.went_wrong and each.phase == "setup" for each in result.tasks)
                is_up = session.is_launched and not setup_failed and not (task and task.cancelling())
                if self.judged or not is_up:
                    report.ended(result, None)
                if is_up:
                    await self._stay(session, result.verdict if self.judged else Verdict.PASSED)
            finally:
                await session.call(Close())
                self.terminal.write("\nThe lab is closed, and its state is gone.")

    async def _stay(self, session: Session, verdict: Verdict) -> None:
        try:
            message = printable(session.masker.text(_hand_out(session))).rstrip()
        except BadUsage as error:
            raise BadUsage(session.masker.text(str(error))) from None
        self.verdict = verdict
        channel = session.connection.channel
        channel.on_event = self._tell  # the history would grow for as long as the lab is open
        title = self.terminal.style(f"The lab {session.play.lab.name} is up.", bold=True)
        self.terminal.write(f"{title}\n\n{message}\n\n{self.terminal.style('Ctrl-C closes it.')}")
        while not channel.broken:
            await asyncio.sleep(_WATCH_EVERY)

    def _tell(self, event: LabEvent) -> None:
        if isinstance(event, ServiceEvent) and event.state == "exited":
            self.terminal.write(self.terminal.style(f"{event.name} exited with {event.exit_code}", "failed"))


def _hand_out(session: Session) -> str:
    """Write the lab's `up.files`, and return its `up.message`: by default, each service's address."""
    handout, services = session.play.lab.file.up, session.variables["services"]
    if not services:
        raise CouldNotRun("the lab has no service to hold open")
    # It lies beside the services' folders, so the supervisor removes it even if the runner is killed. No
    # service can have this name.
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
