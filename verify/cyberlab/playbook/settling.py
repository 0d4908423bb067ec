"""The wait between phases, for services that work in the background and for those that a fault killed."""

import asyncio
import time

from cyberlab.lab.messages import Rest
from cyberlab.playbook.model import Goal, Settle
from cyberlab.playbook.session import Session
from cyberlab.playbook.tasks import Halt, TaskRunner
from cyberlab.trace import TaskEvent

_FIRST_PAUSE = 0.005
_LONGEST_PAUSE = 0.25


class Unobserved:
    def task_started(self, event: TaskEvent) -> None:
        pass

    def task_ended(self, event: TaskEvent) -> None:
        pass


async def settle(session: Session, *, revive: bool) -> str | None:
    """Returns what was still amiss when the time was up."""
    entry = session.play.entry
    if not (entry.settle or revive):
        return None
    wanted = entry.settle or Settle()
    deadline, pause = time.monotonic() + wanted.timeout, _FIRST_PAUSE

    async def amiss_after(quiet: float | None) -> str | None:
        rest = Rest(revive, quiet, max(deadline - time.monotonic(), 0) + (quiet or 0), entry.explore.ignore)
        if not await session.call(rest, rest.timeout + session.patience):
            return "a service kept dying" if quiet is None else "its links were never quiet"
        return await _unmet(wanted.until, session)

    while amiss := await amiss_after(None) or (entry.settle and await amiss_after(wanted.quiet)):
        if time.monotonic() > deadline:
            return f"the lab did not settle within {wanted.timeout:g} s: {amiss}"
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE)
    return None


async def _unmet(goal: Goal, session: Session) -> str | None:
    runner = TaskRunner(session.polling(), Unobserved())
    try:
        await runner.run(goal)
    except Halt:
        halted = next(task for task in runner.ended if task.result in ("failed", "inconclusive"))
        return f"{halted.name}\n{halted.detail}"
    return None
