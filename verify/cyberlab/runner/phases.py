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
        self._runner = TaskRunner(session, observer, self._excuses_failures)
        self._timeout = (entry.settle or Settle()).timeout
        self._longest_wait = max(wait.silence, wait.limit)
        self._unsettled: str | None = None
        """Why the latest wait for the lab to settle timed out, if it did."""
        self._unfinished: str | None = None
        """Why the wait for retries or for open writes timed out, if it did."""
        self._faults_at_last_settle = 0
        """A fault may fire after the lab has settled, as at a sync on a timer. Then it must settle again."""

    @property
    def unsettled(self) -> str | None:
        return self._unsettled or self._unfinished

    async def run(self) -> None:
        session, entry = self._session, self._entry
        session.begin("setup")
        await self._runner.run(session.play.lab.file.setup)
        session.after_setup = dict(session.variables)
        if entry.pre_tasks:
            await self._run_phase("pre_tasks")
        await self._arm_schedule()
        await self._run_phase("tasks")
        await self._recover()
        await self._heal()
        if entry.invariants:
            await self._await_writes()
        armed = len(session.history.of(FaultEvent))
        session.begin("invariants")
        for invariant in entry.invariants:
            with suppress(Halt):  # one that fails does not stop the others
                await self._runner.run([invariant], self.tags)
        if len(session.history.of(FaultEvent)) > armed:
            await self._heal()
        self.doubts += self._reasons_for_doubt()

    def _reasons_for_doubt(self) -> Iterator[str]:
        history = self._session.history
        checked = {task.phase for task in history.ended_tasks() if task.check and task.result != "skipped"}
        if self.unsettled:
            yield self.unsettled
        if self._fault_count() and "invariants" not in checked:
            yield "only `invariants` decide a play once its `faults` have fired, and this one checked none"
        elif not checked - {"setup"}:
            yield "the play made no check"
        yield from map(str, gaps.ineffective(history))
        faulted = {event.link for event in history.of(FaultEvent)}
        for event in history.of(UnreadTraffic):
            if event.link in faulted:
                yield f"a fault may have missed its request: {gaps.unread(event).problem}"

    def _excuses_failures(self) -> bool:
        return self._session.history.phase in ("tasks", "recover") and self._fault_count() > 0

    async def _arm_schedule(self) -> None:
        try:
            faults = [*map(self._session.resolved, self._entry.faults)]
        except Invalid as error:
            raise PlaybookError(self._session.play.where, f"in `faults`: {error}", error.hint) from None
        await self._session.call(calls.ArmSchedule(faults))

    async def _run_phase(self, phase: Phase) -> None:
        self._session.begin(phase)
        try:
            await self._runner.run(getattr(self._entry, phase), self.tags)
        except Halt:
            if not self._fault_count():
                raise
        await self._settle()

    async def _recover(self) -> None:
        """Repeat `recover` until no fault fires during it. The limit is two rounds for each fault, plus one."""
        for _ in range(2 * len(self._entry.faults) + 1):
            before = self._fault_count()
            if before > self._faults_at_last_settle:
                await self._settle()
            if self._entry.recover:
                await self._run_phase("recover")
            await self._await_retries()
            if self._fault_count() == before:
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
                    "Raise `settle.timeout`, or list periodic requests in `explore.ignore`."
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
        if healed.released or self._fault_count() > self._faults_at_last_settle:
            await self._settle()
        scheduled = {fault.id for fault in self._entry.faults}
        for name, what in healed.shortfalls.items():
            if name in scheduled or not self._fault_count():
                self.doubts.append(f"the fault {name} {what}, so the play did not test what it says")

    async def _settle(self) -> None:
        """After a fault, a lab that does not settle still gets its `recover`, and its invariants."""
        self._faults_at_last_settle = self._fault_count()
        revive = bool(self._entry.faults) and self._session.history.phase != "pre_tasks"
        try:
            self._unsettled = await settle(self._session, revive=revive)
        except CouldNotRun as error:
            self._unsettled = str(error)
        if self._unsettled and not self._fault_count():
            raise CouldNotRun(self._unsettled)

    def _fault_count(self) -> int:
        """Count how often the schedule's faults have fired or been released."""
        scheduled = {fault.id for fault in self._entry.faults}
        events = self._session.history.of(FaultEvent)
        return sum(event.id in scheduled and event.state in ("fired", "released") for event in events)
