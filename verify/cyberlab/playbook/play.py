"""Runs one play on a fresh lab, phase by phase, and reaches its verdict."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec

from cyberlab.errors import CouldNotRun, Stop
from cyberlab.lab.messages import Fault, FaultEvent, Follow, Heal, Healed, ReleaseLate
from cyberlab.playbook.session import Session
from cyberlab.playbook.settling import settle
from cyberlab.playbook.source import PlaybookError
from cyberlab.playbook.tasks import Halt, Observer, TaskRunner, selects
from cyberlab.playbook.values import Invalid
from cyberlab.trace import TaskEvent
from cyberlab.verdict import Verdict, worst

_LATE_SECONDS = 60


@dataclass
class Outcome:
    session: Session
    tasks: list[TaskEvent]
    tags: list[str]
    """If only the tasks with one of these ran."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    findings: list[tuple[Verdict, str]] = field(default_factory=list)
    """What counts against the play, apart from its tasks."""

    @property
    def checks(self) -> list[TaskEvent]:
        return [task for task in self.tasks if task.check and task.result != "skipped"]

    def checks_in(self, *phases: str) -> list[TaskEvent]:
        events = (event for phase, event in self.session.trace.entries if phase in phases)
        return [e for e in events if isinstance(e, TaskEvent) and e.check and e.result != "skipped"]

    @property
    def verdict(self) -> Verdict:
        of_tasks = (Verdict(task.result) for task in self.tasks if task.result not in ("done", "skipped"))
        return worst([*of_tasks, *(verdict for verdict, _ in self.findings)])

    def doubt(self, reason: object) -> None:
        if (finding := (Verdict.INCONCLUSIVE, self.session.masker.text(str(reason)))) not in self.findings:
            self.findings.append(finding)


async def perform(
    session: Session,
    observer: Observer,
    tags: Collection[str] | None,
    before_closing: Callable[[Outcome], Awaitable[None]],
) -> Outcome:
    """However it ends, `before_closing` gets to see the lab, and the lab is closed.

    A cancellation ends the play as inconclusive, and is not passed on.
    """
    phases = _Phases(session, observer, tags)
    outcome = phases.outcome
    try:
        await session.open()
        await phases.run()
    except Halt:
        pass
    except Stop as error:
        outcome.doubt(error)
    except asyncio.CancelledError:
        outcome.doubt("the run was interrupted")
    except Exception:
        outcome.doubt(f"a bug in the runner:\n{traceback.format_exc()}")

    async def finish() -> None:
        session.trace.phase = "evidence"
        try:
            await before_closing(outcome)
        finally:
            try:
                await session.close()
            except Stop as error:
                outcome.doubt(f"the clean-up failed: {error}")

    finishing = asyncio.create_task(finish())
    while not finishing.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([finishing])
    finishing.result()
    return outcome


class _Phases:
    def __init__(self, session: Session, observer: Observer, tags: Collection[str] | None) -> None:
        self._session = session
        self._entry = session.play.entry
        tags = tags or session.play.tags
        self._tags = None if tags is None or selects(tags, self._entry.tags) else tags
        self._runner = TaskRunner(session, observer, self._is_excusing)
        self._unsettled: str | None = None
        self.outcome = Outcome(session, self._runner.ended, sorted(self._tags or ()))

    async def run(self) -> None:
        session, entry = self._session, self._entry
        session.trace.phase = "setup"
        await self._runner.run(session.play.lab.file.setup)
        session.note_setup_done()
        if entry.pre_tasks:
            await self._act("pre_tasks")
        await session.call(Follow(self._schedule(), entry.explore.ignore))
        await self._act("tasks")
        await self._recover()
        await self._heal()
        if self._unsettled:
            self.outcome.doubt(self._unsettled)

        session.trace.phase = "invariants"
        for invariant in entry.invariants:
            with suppress(Halt):  # each stands alone, so all are tried
                await self._runner.run([invariant], self._tags)
        if any(phase == "invariants" and isinstance(e, FaultEvent) for phase, e in session.trace.entries):
            await self._heal()
        if self._progress() and not self.outcome.checks_in("invariants"):
            self.outcome.doubt("under a schedule invariants alone decide, and the play checked none")
        elif not self.outcome.checks_in("pre_tasks", "tasks", "recover", "invariants"):
            self.outcome.doubt("the play made no check")

    def _is_excusing(self) -> bool:
        return self._session.trace.phase in ("tasks", "recover") and self._progress() > 0

    def _schedule(self) -> list[Fault]:
        try:
            for fault in self._entry.faults:
                for place in (fault, fault.before or fault):
                    place.link = self._session.link_named(place.link)
        except Invalid as error:
            raise PlaybookError(self._session.play.where, f"in `faults`: {error}", error.hint) from None
        return self._entry.faults

    async def _act(self, phase: str) -> None:
        self._session.trace.phase = phase
        try:
            await self._runner.run(getattr(self._entry, phase), self._tags)
        except Halt:
            if not self._progress():
                raise
        await self._settle()

    async def _recover(self) -> None:
        """Until a round has met no new trouble. A fault that fires without end gets two rounds."""
        for _ in range(2 * len(self._entry.faults) + 1):
            before = self._progress()
            if self._entry.recover:
                await self._act("recover")
            if self._progress() == before:
                if not (before and await self._session.call(ReleaseLate(), _LATE_SECONDS)):
                    return
                await self._settle()

    async def _heal(self) -> None:
        healed = msgspec.convert(await self._session.call(Heal()), Healed)
        if healed.released:
            await self._settle()
        scheduled = {fault.id for fault in self._entry.faults}
        for name, what in healed.unfired.items():
            if name in scheduled or not self._progress():
                self.outcome.doubt(f"the fault {name} {what}, so the play did not test what it says")

    async def _settle(self) -> None:
        """After a fault, a lab that does not come to rest still gets its `recover`, and its invariants."""
        revive = bool(self._entry.faults) and self._session.trace.phase != "pre_tasks"
        try:
            self._unsettled = await settle(self._session, revive=revive)
        except CouldNotRun as error:
            self._unsettled = str(error)
        if self._unsettled and not self._progress():
            raise CouldNotRun(self._unsettled)

    def _progress(self) -> int:
        """How many times the schedule's faults have fired or been released."""
        if not (scheduled := {fault.id for fault in self._entry.faults}):
            return 0
        events = (event for _, event in self._session.trace.entries if isinstance(event, FaultEvent))
        return sum(event.id in scheduled and event.state != "armed" for event in events)
