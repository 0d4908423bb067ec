"""A play's phases in their order, with the waits between them."""

import time
from collections.abc import Iterator
from contextlib import suppress

from cyberlab.model import gaps
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.events import FaultEvent, Phase, UnreadTraffic
from cyberlab.playbook.language import Settle
from cyberlab.playbook.source import PlaybookError
from cyberlab.playbook.task import has_tag
from cyberlab.playbook.values import Invalid
from cyberlab.rpc import calls
from cyberlab.runner.retries import RetryWait, RetryWatch
from cyberlab.runner.session import Session
from cyberlab.runner.settling import settle
from cyberlab.runner.tasks import Halt, Observer, TaskRunner

_LATE_SECONDS = 60


class Phases:
    def __init__(self, session: Session, observer: Observer, wait: RetryWait) -> None:
        entry, tags = session.play.entry, session.play.options.tags
        self.tags = None if tags is None or has_tag({*tags, "always"}, entry.tags) else tags
        self.doubts: list[str] = []
        self.retries = RetryWatch(session, wait)
        self._session = session
        self._entry = entry
        self._runner = TaskRunner(session, observer, self._is_excusing)
        self._timeout = (entry.settle or Settle()).timeout
        self._longest_wait = max(wait.silence, wait.limit)
        self._amiss: str | None = None
        """What the latest wait for the lab to settle ended on."""
        self._unfinished: str | None = None
        self._settled_after = 0
        """The schedule's progress when that wait began. A service may crash on a timer after it."""

    @property
    def unsettled(self) -> str | None:
        return self._amiss or self._unfinished

    async def run(self) -> None:
        session, entry = self._session, self._entry
        session.begin("setup")
        await self._runner.run(session.play.lab.file.setup)
        session.after_setup = dict(session.variables)
        if entry.pre_tasks:
            await self._act("pre_tasks")
        await self._arm_schedule()
        await self._act("tasks")
        await self._recover()
        await self._heal()
        if entry.invariants:
            await self._await_writes()
        armed = len(session.history.of(FaultEvent))
        session.begin("invariants")
        for invariant in entry.invariants:
            with suppress(Halt):  # each stands alone, so all are tried
                await self._runner.run([invariant], self.tags)
        if len(session.history.of(FaultEvent)) > armed:
            await self._heal()
        self.doubts += self._missing_proof()

    def _missing_proof(self) -> Iterator[str]:
        history = self._session.history
        checked = {task.phase for task in history.ended_tasks() if task.check and task.result != "skipped"}
        if self.unsettled:
            yield self.unsettled
        if self._progress() and "invariants" not in checked:
            yield "under a schedule invariants alone decide, and the play checked none"
        elif not checked - {"setup"}:
            yield "the play made no check"
        yield from map(str, gaps.ineffective(history))
        faulted = {event.link for event in history.of(FaultEvent)}
        for event in history.of(UnreadTraffic):
            if event.link in faulted:
                yield f"a fault may have missed its request: {gaps.unread(event).problem}"

    def _is_excusing(self) -> bool:
        return self._session.history.phase in ("tasks", "recover") and self._progress() > 0

    async def _arm_schedule(self) -> None:
        try:
            faults = [*map(self._session.resolved, self._entry.faults)]
        except Invalid as error:
            raise PlaybookError(self._session.play.where, f"in `faults`: {error}", error.hint) from None
        await self._session.call(calls.ArmSchedule(faults))

    async def _act(self, phase: Phase) -> None:
        self._session.begin(phase)
        try:
            await self._runner.run(getattr(self._entry, phase), self.tags)
        except Halt:
            if not self._progress():
                raise
        await self._settle()

    async def _recover(self) -> None:
        """Recover until a round has met no new trouble. A fault that fires without end gets two rounds."""
        for _ in range(2 * len(self._entry.faults) + 1):
            before = self._progress()
            if before > self._settled_after:
                await self._settle()
            if self._entry.recover:
                await self._act("recover")
            await self._await_retries()
            if self._progress() == before:
                if not (before and await self._session.call(calls.ReleaseLate(), _LATE_SECONDS)):
                    return
                await self._settle()

    async def _await_retries(self) -> None:
        deadline = time.monotonic() + self._timeout + self._longest_wait
        while await self.retries.goes_on():
            await self._settle()
            if time.monotonic() > deadline:
                self._unfinished = (
                    f"the lab did not settle within {self._timeout:g} s: its services kept writing\n"
                    "Raise `settle.timeout`, or list what comes at times of its own in `explore.ignore`."
                )
                return

    async def _await_writes(self) -> None:
        """An invariant would not see the effect of a write that is still under way."""
        for write in await self._session.call(calls.AwaitWrites(self._timeout), self._timeout):
            self._unfinished = (
                f"the lab did not settle within {self._timeout:g} s: {write} was not answered\n"
                "Raise `settle.timeout`, or list a long poll in `explore.ignore`."
            )

    async def _heal(self) -> None:
        healed = await self._session.call(calls.Heal())
        if healed.released or self._progress() > self._settled_after:
            await self._settle()
        scheduled = {fault.id for fault in self._entry.faults}
        for name, what in healed.shortfalls.items():
            if name in scheduled or not self._progress():
                self.doubts.append(f"the fault {name} {what}, so the play did not test what it says")

    async def _settle(self) -> None:
        """After a fault, a lab that does not settle still gets its `recover`, and its invariants."""
        self._settled_after = self._progress()
        revive = bool(self._entry.faults) and self._session.history.phase != "pre_tasks"
        try:
            self._amiss = await settle(self._session, revive=revive)
        except CouldNotRun as error:
            self._amiss = str(error)
        if self._amiss and not self._progress():
            raise CouldNotRun(self._amiss)

    def _progress(self) -> int:
        """Count how often the schedule's faults have fired or been released."""
        scheduled = {fault.id for fault in self._entry.faults}
        events = self._session.history.of(FaultEvent)
        return sum(event.id in scheduled and event.state in ("fired", "released") for event in events)
