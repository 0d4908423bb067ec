"""Explores one play: learns its exchanges, then tries every schedule that follows from them."""

import asyncio
import hashlib
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Protocol

from cyberguard import chain
from cyberlab.errors import BadUsage, suggestion
from cyberlab.explore import schedules
from cyberlab.explore.frontier import Frontier
from cyberlab.explore.naming import Names
from cyberlab.explore.schedules import Opening, Schedule, Scope, Shard
from cyberlab.explore.summary import MAX_DOUBTS, PREFIX, Cell, Doubt, Ending, Summary, Violation, conclude
from cyberlab.explore.trial import Trial, Trials
from cyberlab.explore.violations import Violations

_TRIES = 3


@dataclass(frozen=True)
class Limits:
    depth: int = 1
    jobs: int = 1
    shard: Shard = Shard()  # noqa: RUF009
    scope: Scope = Scope()  # noqa: RUF009
    deadline: float = float("inf")
    """On the monotonic clock. No schedule starts after it."""
    fail_fast: bool = False


class Watcher(Protocol):
    def tried(self, summary: Summary) -> None: ...

    def found(self, violation: Violation) -> None: ...


class Search:
    def __init__(self, trials: Trials, violations: Violations, limits: Limits, watcher: Watcher) -> None:
        play, narrowed = trials.play, trials.play.entry.explore
        self.summary = Summary(
            name=f"{PREFIX}{uuid.uuid4()}",
            lab=play.lab.name,
            play=play.name,
            playbook=play.where.source.name,
            depth=limits.depth,
            shards=[limits.shard.number],
            shard_count=limits.shard.total,
            started_at=datetime.now(UTC),
            violations=violations.kept,
        )
        self.passes_unfaulted = True
        self._trials = trials
        self._violations = violations
        self._limits = limits
        self._watcher = watcher
        self._scope = Scope(
            [*limits.scope.links, *([] if narrowed.links is None else [narrowed.links])],
            [*limits.scope.faults, *([] if narrowed.faults is None else [narrowed.faults])],
        )
        self._names = Names((), ())
        self._frontier = Frontier()
        self._cells: dict[tuple[str, str], Cell] = {}
        self._reported = 0

    async def run(self) -> None:
        """However it ends, the summary says how far it got."""
        started = time.monotonic()
        try:
            async with aclosing(self._trials), asyncio.TaskGroup() as workers:
                for _ in range(self._limits.jobs if await self._learn() else 0):
                    workers.create_task(self._work())
            if self.summary.tally.tried < self.summary.tally.planned and not self._has_enough():
                self.summary.reasons.append("the budget ran out")
        except asyncio.CancelledError:
            self.summary.reasons.append("the exploration was interrupted")
            raise
        except Exception as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            self.summary.reasons.append(f"the exploration broke off: {cause}")
            raise cause from None
        finally:
            self.summary.cells = list(self._cells.values())
            self.summary.seconds = round(time.monotonic() - started, 3)
            conclude(self.summary)

    async def _learn(self) -> bool:
        """Two runs without faults show the exchanges, and which parts of their paths belong to one run."""
        summary, runs = self.summary, list[Trial]()
        while len(runs) < 2:
            runs.append(trial := await self._trials.run(()))
            if trial.ending != "passed":
                self.passes_unfaulted = False
                summary.reasons.append(f"the play does not pass as it is: {trial.reason or trial.broken[0]}")
                return False
        self._names = Names(*(run.history.exchanges for run in runs))
        self._check_links({exchange.link for exchange in runs[0].history.exchanges})
        openings, again = map(self._openings, runs)
        if unsteady := {each.place for each in openings} ^ {each.place for each in again}:
            summary.reasons.append(
                f"the play does not make {min(unsteady)} in every run; add a poll to `explore.ignore`"
            )
        summary.exchanges, summary.faults = [str(each.place) for each in openings], self._scope.moves
        roots = list(schedules.deeper((), openings, summary.faults))
        if not roots:
            summary.reasons.append("the play makes no exchange that can be faulted")
        summary.space = self._space(roots)
        self._plan(1, lambda: (root for root in roots if self._limits.shard.holds(root[0])))
        return True

    async def _work(self) -> None:
        async with aclosing(self._frontier.schedules()) as waiting:
            async for schedule in waiting:
                if time.monotonic() > self._limits.deadline or self._has_enough():
                    return
                await self._try(schedule)
                self._watcher.tried(self.summary)

    async def _try(self, schedule: Schedule) -> None:
        """Background work may take another course by chance, so a schedule gets more than one try."""
        for _ in range(_TRIES):
            trial = await self._trials.run(schedule)
            if trial.ending != "unreached":
                break
        if trial.ending == "violated":
            await self._pursue(schedule, trial)
            return
        self._count(schedule, trial.ending, trial.reason)
        if trial.ending == "passed":
            openings, depth = self._openings(trial), len(schedule)
            self._plan(depth, partial(schedules.sooner, schedule, openings), first=True)
            if depth < self._limits.depth:
                self._plan(depth + 1, partial(schedules.deeper, schedule, openings, self.summary.faults))

    async def _pursue(self, schedule: Schedule, trial: Trial) -> None:
        found = await self._violations.pursue(schedule, trial.broken)
        if not found:
            self._count(schedule, "inconclusive", f"it broke `{trial.broken[0]}` once, and that did not recur")
            return
        self._count(schedule, "violated")
        if isinstance(found, Violation) and found.file not in (cell := self._cell(schedule)).violations:
            cell.violations.append(found.file)
        for violation in self._violations.kept[self._reported :]:
            self._reported += 1
            self._watcher.found(violation)

    def _plan(self, depth: int, generate: Callable[[], Iterator[Schedule]], *, first: bool = False) -> None:
        before = self.summary.tally.planned
        for schedule in generate():
            self.summary.tally.planned += 1
            self._cell(schedule).tally.planned += 1
        if self.summary.tally.planned > before:
            self._frontier.add(depth, generate(), first=first)

    def _count(self, schedule: Schedule, ending: Ending, reason: str = "") -> None:
        self.summary.tally.count(ending)
        self._cell(schedule).tally.count(ending)
        if reason and len(self.summary.doubts) < MAX_DOUBTS:
            self.summary.doubts.append(Doubt([*map(str, schedule)], ending, reason))

    def _cell(self, schedule: Schedule) -> Cell:
        key = (str(schedule[0].place), schedule[0].move)
        return self._cells.setdefault(key, Cell(*key))

    def _openings(self, trial: Trial) -> list[Opening]:
        given = [fault.id for fault in self._trials.play.entry.faults]
        return trial.history.openings(self._names, self._scope, given)

    def _has_enough(self) -> bool:
        return self._limits.fail_fast and bool(self._violations.kept)

    def _check_links(self, used: set[str]) -> None:
        """A mistyped link must not quietly shrink the space."""
        known = used | self._trials.links
        for wanted in (link for narrowing in self._scope.links for link in narrowing):
            if not any(map(Scope(links=[[wanted]]).has_link, known)):
                raise BadUsage(f"the lab has no link `{wanted}` to explore. {suggestion(wanted, known)}")

    def _space(self, roots: Sequence[Schedule]) -> str:
        trials = self._trials
        return chain.digest(
            {
                "sources": sorted(hashlib.sha256(source.data).hexdigest() for source in trials.play.sources),
                "play": trials.play.number,
                "extra_vars": repr(sorted(trials.extra_vars.items())),
                "tags": sorted(trials.tags or ()),
                "depth": self._limits.depth,
                "scope": [[sorted(narrowing) for narrowing in each] for each in self._scope],
                "roots": sorted(str(root[0]) for root in roots),
            }
        )
