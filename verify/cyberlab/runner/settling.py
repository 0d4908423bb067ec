"""The wait between phases, for services that work in the background and for those that a fault killed."""

import asyncio
import time

from cyberlab.playbook.language import Goal, Settle
from cyberlab.rpc.calls import AwaitQuiet
from cyberlab.runner.session import Session
from cyberlab.runner.tasks import Halt, Observer, TaskRunner

_FIRST_PAUSE = 0.005
_LONGEST_PAUSE = 0.25


async def settle(session: Session, *, revive: bool) -> str | None:
    """Wait for the lab to settle, and say why if it did not. With `revive`, killed services are restarted."""
    entry = session.play.entry
    if not (entry.settle or revive):
        return None
    wanted = entry.settle or Settle()
    deadline = time.monotonic() + wanted.timeout + sum(each.duration for each in entry.faults)
    pause = _FIRST_PAUSE

    async def problem_after(quiet: float | None) -> str | None:
        call = AwaitQuiet(revive, quiet, max(deadline - time.monotonic(), 0) + (quiet or 0))
        if not await session.call(call, call.timeout + session.start_timeout):
            return (
                "a service kept dying, or a fault kept firing"
                if quiet is None
                else "its links were never quiet"
            )
        return await _unmet(wanted.until, session)

    while problem := await problem_after(None) or (entry.settle and await problem_after(wanted.quiet)):
        if time.monotonic() > deadline:
            return f"the lab did not settle within {wanted.timeout:g} s: {problem}"
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE)
    return None


async def _unmet(goal: Goal, session: Session) -> str | None:
    runner = TaskRunner(session, Observer(), polling=True)
    try:
        await runner.run(goal)
    except Halt:
        halted = next(task for task in runner.history.ended_tasks() if task.went_wrong)
        return f"{halted.name}\n{halted.detail}"
    return None
