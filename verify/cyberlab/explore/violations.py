"""From a schedule that broke an invariant to one that is known to: it is reduced, confirmed and kept."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from cyberlab.explore import schedules
from cyberlab.explore.baseline import Baseline
from cyberlab.explore.causes.explain import cause_of
from cyberlab.explore.schedules import Schedule
from cyberlab.explore.summary import Violation
from cyberlab.explore.trial import Trial
from cyberlab.runner.result import Result

MAX_KEPT = 20

_CONFIRMATIONS = 3

Keep = Callable[[Schedule, Trial, float, Baseline], Awaitable[Violation | None]]
"""Writes a playbook that replays the schedule with a wait for retries, and keeps it if that fails too."""


class Run(Protocol):
    async def __call__(self, schedule: Schedule, cold: bool = False) -> Trial: ...


class Violations:
    def __init__(
        self,
        trial: Run,
        keep: Keep,
        replay_wait: Callable[[Schedule], float],
        baseline: Baseline,
    ) -> None:
        self.kept: list[Violation] = []
        self._trial = trial
        self._keep = keep
        self._replay_wait = replay_wait
        self._baseline = baseline
        self._known: dict[object, Violation] = {}
        self._confirming: dict[object, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def pursue(self, schedule: Schedule, trial: Trial) -> Violation | bool:
        """Return False if it does not recur, and True if it does but enough are kept already."""
        if known := self._known.get(self._kind(schedule, trial)):
            return known
        schedule, trial = await self._reduce(schedule, trial)
        async with self._confirming[kind := self._kind(schedule, trial)]:
            if known := self._known.get(kind):
                return known
            cause = cause_of(trial.result, self._baseline)
            is_news = not any(kept.cause == cause and {*trial.broken} <= {*kept.broken} for kept in self.kept)
            for candidate in _candidates(schedule, trial):
                gets_no_file = len(self.kept) >= MAX_KEPT and not is_news  # whose replay would be cold
                if not (await self._trial(candidate, cold=gets_no_file)).broken:
                    continue
                if gets_no_file:
                    return True
                if violation := await self._keep(
                    candidate, trial, self._replay_wait(candidate), self._baseline
                ):
                    self.kept.append(violation)
                    return self._known.setdefault(kind, violation)
        return False

    def _kind(self, schedule: Schedule, trial: Trial) -> object:
        """Violations that differ only in the order of their requests are one, unless their causes differ."""
        faults = tuple((each.place, each.variant) for each in schedule if not each.yields)
        return faults or cause_of(trial.result, self._baseline), trial.broken

    async def _reduce(self, schedule: Schedule, trial: Trial) -> tuple[Schedule, Trial]:
        for candidate in schedules.simpler(schedule):
            again = await self._trial(candidate)
            if again.broken and not again.course.departure:
                return await self._reduce(candidate, again)
        return schedule, trial


def stored_variables(result: Result) -> dict[str, Any]:
    """Return what `-e` set, without the variables that hold credentials."""
    play, given = result.play, sorted(result.play.options.extra_vars.items())
    return {
        name: value
        for name, value in given
        if name not in play.credentials.variables and result.masker.data(value, name) == value
    }


def _candidates(schedule: Schedule, trial: Trial) -> list[Schedule]:
    """A race replays only with its whole order. That may undo one inside a callee, which then needs chance."""
    is_a_race = not schedule or any(injection.yields for injection in schedule)
    tries = [*[trial.course.pinned()] * 2 * is_a_race, *[schedule] * _CONFIRMATIONS]
    return [each for each in tries if each]
