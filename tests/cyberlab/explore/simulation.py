"""A lab without sockets: a function sends requests, and the real scheduler decides their faults."""

import asyncio
from datetime import UTC, datetime

from cyberlab.explore.schedules import Scope, fault_id
from cyberlab.explore.search import Limits, Search
from cyberlab.explore.summary import Violation
from cyberlab.model import events
from cyberlab.model.faults import Step, Traits
from cyberlab.model.history import History
from cyberlab.model.masking import Masker
from cyberlab.model.messages import Message
from cyberlab.playbook.load import load
from cyberlab.proxy.scheduler import Scheduler
from cyberlab.runner.result import Evidence, Result
from tests.cyberlab.written import request

LINK = "a->b"
PLAYBOOK = """
- lab: {services: {a: {command: [a]}, b: {command: [b]}}}
  invariants: [assert: {that: true}]
"""
OK = Message("200", {"status": 200})


class Run:
    def __init__(self, schedule, wait):
        self.schedule, self.wait = schedule, wait
        self.history = History()
        self.applied = []
        """The paths that the callee saw, in order."""
        self.longest_silence = None
        self._scheduler = Scheduler()
        self._deliveries = {}
        self.history.append(events.PhaseBegan(0, "tasks"))
        for position, injection in enumerate(schedule):
            self._scheduler.arm(injection.fault(fault_id(position)), scheduled=True)

    def post(self, path, *, connects=False):
        """Say whether the caller got the callee's reply."""
        number, message = len(self._deliveries) + 1, request(path, "POST")
        self._deliveries[number] = 0
        traits = Traits.HAS_STATUS | Traits.HAS_ERROR | (Traits.CONNECTS if connects else Traits.NONE)
        self.history.append(events.Sent(0, number, LINK, 1, message, counts=True, traits=traits))
        armed, overtaking, _ = self._scheduler.admit(LINK, message, traits, counts=True)
        for each in overtaking:
            self._release(each, number)
        if armed:
            self._record(armed, "fired", number)
        steps = armed.fault.steps if armed else (Step.FORWARD,)
        for step in steps:
            if step is Step.KEEP:
                armed.late.append((number, path))
            elif step in (Step.DELIVER, Step.COPY, Step.FORWARD):
                self._deliver(number, path)
        return steps[-1] in (Step.FORWARD, Step.RETURN)

    def result(self, play, holds):
        for armed in self._scheduler.armed:
            if armed.late:
                self._release(armed, None)
        self.history.append(events.PhaseBegan(0, "invariants"))
        self.history.append(events.TaskBegan(0, 0, "It holds", "assert", "play.yaml:3", True))
        self.history.append(events.TaskEnded(0, 0, "passed" if holds(self.applied) else "failed", True))
        run = (play, "uuid", self.history, Masker(), (), Evidence(), datetime.now(UTC), 0, {}, ())
        return Result(*run, frozenset({LINK}), frozenset(), None, self.longest_silence)

    def _release(self, armed, before):
        self._record(armed, "released", before)
        for late in armed.release():
            self._deliver(*late)

    def _deliver(self, number, path):
        self.applied.append(path)
        self._deliveries[number] += 1
        self.history.append(events.Delivered(0, number))
        self.history.append(events.Answered(0, number, self._deliveries[number], OK))

    def _record(self, armed, state, number):
        self.history.append(events.FaultEvent(0, armed.id, armed.fault.do, LINK, state, number))


class Unwatched:
    def tried(self, summary):
        pass

    def found(self, violation):
        pass


def explore(folder, behave, faults, holds=lambda applied: True, **limits):
    """Return the summary, and every run that was made."""
    (folder / "play.yaml").write_text(PLAYBOOK)
    (play,), runs = load(folder / "play.yaml"), []

    async def run(schedule, wait, manner):
        runs.append(made := Run(schedule, wait))
        behave(made)
        with wait.idle():
            await asyncio.sleep(0)
        return made.result(play, holds)

    async def keep(schedule, trial, retry_wait, baseline):
        return Violation([*map(str, schedule)], [*trial.broken], "file", "bundle")

    search = Search(play, run, keep, Limits(scope=Scope(faults=[faults]), **limits), Unwatched())
    asyncio.run(search.run())
    return search.summary, runs
