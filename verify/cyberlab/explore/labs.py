"""Gives each run of an exploration a fresh lab, or one whose kept services an earlier run left sound."""

import asyncio
import uuid
from contextlib import AsyncExitStack
from dataclasses import replace
from math import inf
from typing import NamedTuple

from cyberlab.explore.schedules import Schedule, fault_id
from cyberlab.lab.connections.pool import Pool
from cyberlab.model.events import PhaseBegan, Sent, ServiceEvent
from cyberlab.model.faults import Traits
from cyberlab.model.types import callee_of, caller_of
from cyberlab.model.verdict import Verdict
from cyberlab.playbook.play import Play
from cyberlab.rpc.calls import Close
from cyberlab.runner.play import perform
from cyberlab.runner.result import Result
from cyberlab.runner.retries import RetryWait
from cyberlab.runner.session import Session
from cyberlab.runner.tasks import Observer


class Manner(NamedTuple):
    """How a run is made, apart from its faults."""

    in_turn: bool = False
    """Whether the branches of `parallel` take turns."""
    warm: frozenset[str] = frozenset()
    """The services that may start warm."""

    @property
    def cold(self) -> "Manner":
        return self._replace(warm=frozenset())


class Labs:
    def __init__(self, play: Play, pool: Pool, depth: int) -> None:
        self.quickest_start = inf
        """Seconds until the `tasks` of a new lab began."""
        self._play = replace(play, exploration=str(uuid.uuid4()))
        self._pool = pool
        self._depth = depth
        self._uses_disks = play.may_use_disks
        self._open: dict[bool, list[tuple[Session, AsyncExitStack]]] = {False: [], True: []}
        """By whether their services could start warm."""
        self._has_recorded = False
        self._setup_is_repeated: bool | None = None
        """Whether `setup` does all its work in a reused lab too, once that has been seen."""

    async def run(self, schedule: Schedule, wait: RetryWait, manner: Manner) -> Result:
        play, keeps = self._play_for(schedule, manner), bool(self._play.lab.file.keep)
        is_recorded = bool(manner.warm) and not self._has_recorded
        self._has_recorded |= is_recorded
        if is_reused := bool(alike := self._open[bool(manner.warm)]):
            kept, lease = alike.pop()
            session = Session(play, kept.connection, kept)
        else:
            lease = AsyncExitStack()
            session = Session(play, await lease.enter_async_context(self._pool.lease(play.needs)))
            if keeps:
                lease.push_async_callback(session.connection.channel.call, Close())
        async with lease:
            result = await perform(session, Observer(), wait=wait, leave_open=keeps)
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError  # `perform` does not pass it on
            self._learn(result, is_reused=is_reused)
            if keeps and not (is_recorded and result.play.warm) and self._left_it_sound(result):
                self._open[bool(manner.warm) and not is_recorded].append((session, lease.pop_all()))
        return result

    async def aclose(self) -> None:
        await asyncio.gather(*(lease.aclose() for alike in self._open.values() for _, lease in alike))

    def _play_for(self, schedule: Schedule, manner: Manner) -> Play:
        faults = [
            each.fault(fault_id(position), optional=each.yields) for position, each in enumerate(schedule)
        ]
        play = self._play.under([*self._play.entry.faults, *faults], in_turn=manner.in_turn)
        needs_crash_points = len(schedule) < self._depth or self._uses_disks or play.has_a_disk_fault
        return replace(play, warm=manner.warm, skips_watching=not needs_crash_points)

    def _learn(self, result: Result, *, is_reused: bool) -> None:
        if is_reused:
            self._setup_is_repeated = self._setup_is_repeated is not False and not any(
                task.phase == "setup" and task.result == "skipped" for task in result.tasks
            )
        elif result.verdict is Verdict.PASSED:
            began = next(each.at for each in result.history.of(PhaseBegan) if each.phase == "tasks")
            self.quickest_start = min(self.quickest_start, began)

    def _left_it_sound(self, result: Result) -> bool:
        """`setup` undoes what a run stored, but not what a death did to a service that stood connected.

        Kubernetes' controllers, for one, wait twice as long after each death of their API server. Nor does it
        give a restarted service what only a new lab gets.
        """
        kept, history = result.play.lab.file.keep, result.history
        died = {
            event.name
            for phase, event in history.with_phases()
            if isinstance(event, ServiceEvent) and event.state in ("killed", "exited") and phase != "setup"
        }.intersection(kept)
        standing = {each.link for each in history.of(Sent) if each.routine or Traits.SESSION in each.traits}
        remembered = any(
            {caller_of(link), callee_of(link)} <= {*kept} and died & {caller_of(link), callee_of(link)}
            for link in standing | result.direct
        )
        return result.verdict is Verdict.PASSED and (
            not died or bool(self._setup_is_repeated and not remembered)
        )
