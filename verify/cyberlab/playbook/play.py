"""Runs one play on a fresh lab, phase by phase, and reaches its verdict."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec

from cyberlab.errors import Stop
from cyberlab.lab.messages import Close, Heal, Healed
from cyberlab.playbook.session import Session
from cyberlab.playbook.tasks import Halt, Observer, TaskRunner, selects
from cyberlab.trace import TaskEvent
from cyberlab.verdict import Verdict, worst


@dataclass
class Outcome:
    session: Session
    tasks: list[TaskEvent]
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    findings: list[tuple[Verdict, str]] = field(default_factory=list)
    """What counts against the play, apart from its tasks."""

    @property
    def checks(self) -> list[TaskEvent]:
        return [task for task in self.tasks if task.check and task.result != "skipped"]

    @property
    def verdict(self) -> Verdict:
        of_tasks = (Verdict(task.result) for task in self.tasks if task.result not in ("done", "skipped"))
        return worst([*of_tasks, *(verdict for verdict, _ in self.findings)])

    def doubt(self, reason: object) -> None:
        self.findings.append((Verdict.INCONCLUSIVE, self.session.masker.text(str(reason))))


async def perform(
    session: Session,
    observer: Observer,
    tags: Collection[str] | None,
    before_closing: Callable[[Outcome], Awaitable[None]],
) -> Outcome:
    """However it ends, `before_closing` gets to see the lab, and the lab is closed.

    A cancellation ends the play as inconclusive, and is not passed on.
    """
    runner = TaskRunner(session, observer)
    outcome = Outcome(session, runner.ended)
    try:
        await session.open()
        await _phases(session, runner, outcome, tags)
    except Halt:
        pass
    except Stop as error:
        outcome.doubt(error)
    except asyncio.CancelledError:
        outcome.doubt("the run was interrupted")

    async def finish() -> None:
        session.trace.phase = "evidence"
        try:
            await before_closing(outcome)
        finally:
            try:
                await session.call(Close())
            except Stop as error:
                outcome.doubt(f"the clean-up failed: {error}")

    finishing = asyncio.create_task(finish())
    while not finishing.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([finishing])
    finishing.result()
    return outcome


async def _phases(session: Session, runner: TaskRunner, outcome: Outcome, tags: Collection[str] | None) -> None:
    entry = session.play.entry
    if tags is not None and selects(tags, entry.tags):
        tags = None
    session.trace.phase = "setup"
    await runner.run(session.play.lab.file.setup)
    for phase in ("pre_tasks", "tasks", "recover"):
        session.trace.phase = phase
        await runner.run(getattr(entry, phase), tags)

    for fault in msgspec.convert(await session.call(Heal()), Healed).never_fired:
        outcome.doubt(f"the fault {fault} never fired, so the play did not test what it says")

    session.trace.phase = "invariants"
    for invariant in entry.invariants:
        with suppress(Halt):  # each stands alone, so all are tried
            await runner.run([invariant], tags)
    if not any(event.check and event.result != "skipped" for event in _own_tasks(session)):
        outcome.doubt("the play made no check")


def _own_tasks(session: Session) -> list[TaskEvent]:
    """The lab's setup checks that the lab came up, which says nothing for the play."""
    return [
        event for phase, event in session.trace.entries if isinstance(event, TaskEvent) and phase != "setup"
    ]
