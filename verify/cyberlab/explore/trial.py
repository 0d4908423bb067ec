"""One run of a play under one schedule: how it is made, and how it ended."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import NamedTuple

from cyberlab.explore.naming import Names
from cyberlab.explore.openings import Course
from cyberlab.explore.schedules import Schedule, fault_id
from cyberlab.explore.summary import Ending
from cyberlab.lab.connections.pool import Pool
from cyberlab.model.events import ServiceEvent
from cyberlab.model.verdict import Verdict
from cyberlab.playbook.play import Play
from cyberlab.rpc.calls import Close
from cyberlab.runner.play import perform
from cyberlab.runner.result import Result
from cyberlab.runner.retries import RetryWait
from cyberlab.runner.session import Session
from cyberlab.runner.tasks import Observer


class Trial(NamedTuple):
    ending: Ending
    result: Result
    course: Course
    broken: tuple[str, ...] = ()
    reason: str = ""


def judge(schedule: Schedule, result: Result, names: Names) -> Trial:
    course = Course(schedule, result.history, names, in_turn=result.play.in_turn)
    invariants = [check for check in result.checks if check.phase == "invariants"]
    broken = tuple(check.name for check in invariants if check.result == "failed")
    if broken:
        return Trial("violated", result, course, broken)
    if invariants and course.departure:
        return Trial("unreached", result, course, reason=course.departure)
    if result.verdict is Verdict.PASSED:
        return Trial("passed", result, course)
    halted = (f"{task.name}: {task.detail}" for task in result.tasks if task.went_wrong)
    return Trial(
        "inconclusive", result, course, reason="\n".join([*halted, *(each.reason for each in result.findings)])
    )


class Labs:
    """Gives each run a fresh lab. A run that left it sound hands its kept services to the next."""

    def __init__(self, play: Play, pool: Pool, depth: int) -> None:
        self._play = play
        self._pool = pool
        self._depth = depth
        self._open: list[tuple[Session, AsyncExitStack]] = []

    async def run(self, schedule: Schedule, wait: RetryWait, in_turn: bool) -> Result:
        faults = [
            each.fault(fault_id(position), optional=each.yields) for position, each in enumerate(schedule)
        ]
        play = self._play.under([*self._play.entry.faults, *faults], in_turn=in_turn)
        if len(schedule) == self._depth and not play.may_use_disks:  # so no later fault needs its crash points
            play = replace(play, skips_watching=True)
        keeps = bool(play.lab.file.keep)
        if self._open:
            kept, lease = self._open.pop()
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
            if keeps and _left_it_sound(result):
                self._open.append((session, lease.pop_all()))
        return result

    async def aclose(self) -> None:
        while self._open:
            await self._open.pop()[1].aclose()


def _left_it_sound(result: Result) -> bool:
    """`setup` undoes what a healthy run stored, but not what a death did to the other services.

    Kubernetes' controllers, for one, wait twice as long after each death of their API server.
    """
    kept = result.play.lab.file.keep
    return result.verdict is Verdict.PASSED and not any(
        isinstance(event, ServiceEvent) and event.name in kept and event.state in ("killed", "exited")
        for phase, event in result.history.with_phases()
        if phase != "setup"
    )
