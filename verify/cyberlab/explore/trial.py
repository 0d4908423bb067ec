"""Runs a play under one schedule, keeps nothing of it, and says how it ended."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

from cyberlab.explore.history import History, fault_id
from cyberlab.explore.schedules import Schedule
from cyberlab.explore.summary import Ending
from cyberlab.lab.connections.pool import Pool
from cyberlab.lab.messages import Close, ServiceEvent
from cyberlab.playbook.load import Play
from cyberlab.playbook.play import Outcome, perform
from cyberlab.playbook.session import Session
from cyberlab.playbook.settling import Unobserved
from cyberlab.verdict import Verdict


class Trial(NamedTuple):
    ending: Ending
    history: History
    broken: tuple[str, ...] = ()
    reason: str = ""


class Trials:
    """Each gets a fresh lab. One that left it sound hands the services that it would `keep` to the next."""

    def __init__(
        self, play: Play, pool: Pool, extra_vars: Mapping[str, Any], tags: Collection[str] | None
    ) -> None:
        self.play = play
        self.extra_vars = extra_vars
        self.tags = tags
        self.links: set[str] = set()
        """Those that the lab has been seen to have."""
        self._pool = pool
        self._open: list[tuple[Session, AsyncExitStack]] = []

    async def run(self, schedule: Schedule) -> Trial:
        faults = [injection.fault(fault_id(position)) for position, injection in enumerate(schedule)]
        session, lease = await self._session(self.play.under([*self.play.entry.faults, *faults]))
        async with lease:
            trial = judge(schedule, await perform(session, Unobserved(), self.tags, _nothing))
            self.links.update(session.links)
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError  # `perform` does not pass it on
            if session.stays_open and _is_sound(session, trial):
                self._open.append((session, lease.pop_all()))
        return trial

    async def aclose(self) -> None:
        while self._open:
            await self._open.pop()[1].aclose()

    async def _session(self, play: Play) -> tuple[Session, AsyncExitStack]:
        if self._open:
            earlier, lease = self._open.pop()
            session = earlier.successor(play)
        else:
            lease = AsyncExitStack()
            connection = await lease.enter_async_context(self._pool.lease(play.needs))
            session = Session(play, connection, self.extra_vars)
            if play.lab.file.keep:
                lease.push_async_callback(connection.channel.call, Close())
        session.stays_open = bool(play.lab.file.keep)
        return session, lease


def judge(schedule: Schedule, outcome: Outcome) -> Trial:
    history = History(schedule, (event for _, event in outcome.session.trace.entries))
    if broken := tuple(check.name for check in outcome.checks_in("invariants") if check.result == "failed"):
        return Trial("violated", history, broken)
    if outcome.checks_in("invariants") and history.missed:
        return Trial("unreached", history, reason=f"the run did not come to {history.missed}")
    if outcome.verdict is Verdict.PASSED:
        return Trial("passed", history)
    halted = (f"{t.name}: {t.detail}" for t in outcome.tasks if t.result in ("failed", "inconclusive"))
    return Trial("inconclusive", history, reason="\n".join([*halted, *(why for _, why in outcome.findings)]))


def _is_sound(session: Session, trial: Trial) -> bool:
    """`setup` undoes what a healthy run stored, but not what a death did to the other services.

    Kubernetes' controllers, for one, wait twice as long after each death of their API server.
    """
    kept = session.play.lab.file.keep
    return trial.ending in ("passed", "unreached") and not any(
        isinstance(event, ServiceEvent) and event.name in kept and event.state in ("killed", "exited")
        for phase, event in session.trace.entries
        if phase != "setup"
    )


async def _nothing(outcome: Outcome) -> None:
    pass
