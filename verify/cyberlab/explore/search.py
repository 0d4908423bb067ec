"""Explores one play: learns its exchanges, then tries every schedule that follows from them."""

import asyncio
import hashlib
import time
import uuid
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Protocol

from cyberguard import chain
from cyberlab.explore import schedules
from cyberlab.explore.baseline import Baseline
from cyberlab.explore.coverage import Coverage
from cyberlab.explore.equivalence import ROLLED_BACK, Equivalents
from cyberlab.explore.labs import Manner
from cyberlab.explore.naming import Place
from cyberlab.explore.pace import Machine, Pace
from cyberlab.explore.retries import Retries
from cyberlab.explore.schedules import Opening, Schedule, Scope, Shard
from cyberlab.explore.summary import MAX_DOUBTS, PREFIX, Cell, Doubt, Ending, Summary, Violation, conclude
from cyberlab.explore.tree import Node, ScheduleTree
from cyberlab.explore.trial import Trial, judge
from cyberlab.explore.violations import Keep, Violations, stored_variables
from cyberlab.model.faults import FAULTS
from cyberlab.model.types import is_disk
from cyberlab.model.verdict import Verdict
from cyberlab.playbook.play import Play
from cyberlab.runner.result import Result
from cyberlab.runner.retries import RetryWait

_TRIES = 3

Run = Callable[[Schedule, RetryWait, Manner], Awaitable[Result]]


@dataclass(frozen=True)
class Limits:
    depth: int = 1
    jobs: int = 1
    """How many runs may be at work at once."""
    machine: Machine | None = None
    """With one, more may start beside those that only wait."""
    shard: Shard = Shard()  # noqa: RUF009
    scope: Scope = Scope()  # noqa: RUF009
    deadline: float = float("inf")
    """On the monotonic clock. No schedule starts after it."""
    fail_fast: bool = False
    retry_wait: float | None = None
    """Outranks the play's own."""
    cold: bool = False
    """Whether no service may start warm."""
    exhaustive: bool = False
    """Whether schedules are run although they are equivalent to others."""


class Watcher(Protocol):
    def tried(self, summary: Summary) -> None: ...

    def found(self, violation: Violation) -> None: ...


class Search:
    def __init__(self, play: Play, run: Run, keep: Keep, limits: Limits, watcher: Watcher) -> None:
        narrowed = play.entry.explore
        retry_wait = narrowed.retry_wait if limits.retry_wait is None else limits.retry_wait
        self.passes_unfaulted = True
        self._play = play
        self._run = run
        self._limits = limits
        self._watcher = watcher
        self._scope = Scope(
            [*limits.scope.links, *([] if narrowed.links is None else [narrowed.links])],
            [*limits.scope.faults, *([] if narrowed.faults is None else [narrowed.faults])],
        )
        self._baseline = Baseline(self._result, () if limits.cold else play.lab.file.services)
        self._tree = ScheduleTree()
        self._on_timers: set[Place] = set()
        self._cells: dict[Node, Cell] = {}
        self._coverage = Coverage(self._scope)
        self._retries = Retries(retry_wait)
        self._violations = Violations(self._trial, keep, self._replay_wait, self._baseline)
        self._probing: dict[Hashable, list[Node]] = {}
        """For each probe that is under way, the schedules that wait for what it will show."""
        self._ready: deque[Node] = deque()
        self._pace = Pace(limits.jobs, limits.machine)
        self._pursuing = asyncio.Lock()
        """If one violation is enough: held while one is being confirmed, so that no more work is begun."""
        self._skipped = 0
        self._reported = 0
        self.summary = Summary(
            name=f"{PREFIX}{uuid.uuid4()}",
            lab=play.lab.name,
            play=play.name,
            playbook=play.where.source.name,
            depth=limits.depth,
            retry_wait=retry_wait,
            shards=[limits.shard.number],
            shard_count=limits.shard.total,
            started_at=datetime.now(UTC),
            violations=self._violations.kept,
        )

    async def run(self) -> None:
        """However it ends, the summary says how far it got."""
        started, summary = time.monotonic(), self.summary
        try:
            if await self._learn():
                await self._try_all()
            if summary.tally.tried < summary.tally.planned and not self._has_enough():
                summary.reasons.append("the budget ran out")
        except asyncio.CancelledError:
            summary.reasons.append("the exploration was interrupted")
            raise
        except Exception as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            summary.reasons.append(f"the exploration broke off: {cause}")
            raise cause from None
        finally:
            summary.seconds = round(time.monotonic() - started, 3)
            self._conclude()

    async def _learn(self, *, in_turn: bool = False) -> bool:
        summary, failed = self.summary, await self._baseline.learn(in_turn=in_turn)
        if failed:
            self.passes_unfaulted = False
            summary.reasons.append(f"the play does not pass as it is: {failed.reason or failed.broken[0]}")
            if (
                failed.broken and failed.course.reversed_race
            ):  # a race that was lost by chance would not recur at will
                await self._violations.pursue((), failed)
                self._report_violations()
            # If that order could not be pinned, taking turns may show it.
            if self._violations.kept or not failed.course.has_parallel_tasks or self._baseline.manner.in_turn:
                return False
            return await self._learn(in_turn=True)
        openings, again = map(self._openings, trials := self._baseline.trials)
        unsteady = {each.place for each in openings} ^ {each.place for each in again}
        self._on_timers = {place for place in unsteady if is_disk(place.link)}
        openings = [each for each in openings if each.place not in self._on_timers]
        if unsteady := unsteady - self._on_timers:
            summary.reasons.append(
                f"the play does not make {min(unsteady)} in every run; add a poll to `explore.ignore`"
            )
        summary.exchanges = [str(each.place) for each in openings]
        acting = {injection.variant for each in openings for injection in each.injections}
        summary.faults = [str(each) for each in self._scope.variants if each in acting]
        first = list(schedules.deeper((), openings))
        if not first:
            summary.reasons.append("the play makes no exchange that can be faulted")
        summary.space = self._space(first, stored_variables(trials[0].result))
        equivalents, shard = self._equivalents(trials[0]), self._limits.shard
        for (injection,) in first if shard.total > 1 else ():
            summary.first_faults.setdefault(str(injection.place), []).append(str(injection.variant))
        own = [each for each in first if shard.holds(each[0].variant, each[0].place)]
        self._skipped = sum(map(equivalents.covers, own))
        self._tree = ScheduleTree(each for each in own if not equivalents.covers(each))
        self._cells = {
            node: Cell(str(node.schedule[0].place), str(node.schedule[0].variant), node.tally)
            for node in self._tree.branches
        }
        summary.tally, summary.cells = self._tree.root.tally, list(self._cells.values())
        return True

    async def _try_all(self) -> None:
        under_way: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as runs:
            while not self._has_enough():
                while self._may_start() and (node := self._next()):
                    probe = self._retries.probe_for(node.schedule)
                    self._pace.start()
                    under_way.add(run := runs.create_task(self._try(node, probe)))
                    run.add_done_callback(under_way.discard)
                if not self._pace.running:
                    return
                await self._pace.change()
            for run in under_way:
                run.cancel()

    def _may_start(self) -> bool:
        is_wanted = time.monotonic() <= self._limits.deadline and not self._pursuing.locked()
        return is_wanted and self._pace.may_start

    def _next(self) -> Node | None:
        while node := self._ready.popleft() if self._ready else self._tree.next():
            probe = self._retries.probe_for(node.schedule)
            if probe in self._probing:
                self._probing[probe].append(node)
                continue
            if probe is not None:
                self._probing[probe] = []
            return node
        return None

    async def _try(self, node: Node, probe: Hashable | None) -> None:
        """Background work may take another course by chance, so a schedule gets more tries, the last cold."""
        for tries in range(1, _TRIES + 1):
            trial = await self._trial(node.schedule, cold=tries == _TRIES)
            if trial.ending != "unreached":
                break
        if probe is not None:
            if trial.ending in ("passed", "violated") and not trial.course.departure:
                self._retries.learn(node.schedule, trial.result.history, trial.result.longest_silence)
            self._ready += self._probing.pop(probe)
            self._pace.wake()
        if trial.ending == "violated":
            async with self._pursuing if self._limits.fail_fast else nullcontext():
                if not self._has_enough():
                    await self._pursue(node, trial)
        elif trial.ending == "unreached" and (point := trial.course.missed_point):
            self._on_timers.add(point)
            self._tree.drop(node)
        else:
            self._count(node, trial.ending, trial.reason)
        if trial.ending == "passed":
            self._grow(node, trial)
        self._pace.end()
        self._watcher.tried(self.summary)

    def _grow(self, node: Node, trial: Trial) -> None:
        schedule, timeout = node.schedule, trial.course.overtaking_timeout
        goes_deeper = len(schedule) < self._limits.depth
        openings = self._openings(trial) if goes_deeper or any(each.awaits_release for each in schedule) else []
        self._tree.grow(node, partial(schedules.sooner, schedule, openings, timeout))
        self._tree.grow(node, partial(schedules.reordered, schedule, trial.course.overtakers, timeout))
        if goes_deeper:
            equivalents, deeper = self._equivalents(trial), partial(schedules.deeper, schedule, openings)
            self._skipped += sum(map(equivalents.covers, deeper()))
            self._tree.grow(node, partial(equivalents.others, deeper))

    def _equivalents(self, trial: Trial) -> Equivalents:
        return Equivalents() if self._limits.exhaustive else Equivalents.after(trial, self._scope)

    async def _trial(self, schedule: Schedule, cold: bool = False) -> Trial:
        manner = self._baseline.manner.cold if cold else self._baseline.manner
        return judge(schedule, await self._result(schedule, manner), self._baseline.names)

    async def _result(self, schedule: Schedule, manner: Manner) -> Result:
        wait = replace(self._retries.wait_for(schedule), idle=self._pace.waiting)
        result = await self._run(schedule, wait, manner)
        if wait.limit and result.verdict is Verdict.PASSED and self._coverage.has_a_new_late_write(result):
            result = await self._run(
                schedule, RetryWait(wait.limit, idle=wait.idle), manner
            )  # with no shortcut
        self._coverage.add(result)
        if not schedule:
            self._retries.learn((), result.history, result.longest_silence)
            if result.verdict is Verdict.PASSED:
                self._coverage.check_scope()
        return result

    async def _pursue(self, node: Node, trial: Trial) -> None:
        found = await self._violations.pursue(node.schedule, trial)
        if not found:
            self._count(node, "inconclusive", f"it broke `{trial.broken[0]}` once, and that did not recur")
            return
        self._count(node, "violated")
        if (
            isinstance(found, Violation)
            and found.file not in (cell := self._cells[node.lineage[-2]]).violations
        ):
            cell.violations.append(found.file)
        self._report_violations()

    def _report_violations(self) -> None:
        for violation in self._violations.kept[self._reported :]:
            self._reported += 1
            self._watcher.found(violation)

    def _count(self, node: Node, ending: Ending, reason: str = "") -> None:
        self._tree.conclude(node, ending)
        if reason and len(self.summary.doubts) < MAX_DOUBTS:
            self.summary.doubts.append(Doubt([*map(str, node.schedule)], ending, reason))

    def _openings(self, trial: Trial) -> list[Opening]:
        entry = self._play.entry
        return trial.course.openings(self._scope, entry.explore.timeout, [fault.id for fault in entry.faults])

    def _replay_wait(self, schedule: Schedule) -> float:
        settle = self._play.entry.settle
        return self._retries.for_replay(schedule, settles=bool(settle and settle.until))

    def _has_enough(self) -> bool:
        return self._limits.fail_fast and bool(self._violations.kept)

    def _conclude(self) -> None:
        summary, tally = self.summary, self.summary.tally
        summary.gaps = self._coverage.gaps(is_complete=bool(summary.space) and tally.tried == tally.planned)
        summary.in_turn = self._baseline.manner.in_turn
        summary.warm, summary.not_warm = sorted(self._baseline.manner.warm), sorted(self._baseline.not_warm)
        summary.equivalent = {ROLLED_BACK: self._skipped} if self._skipped else {}
        summary.blocked = self._coverage.blocked
        summary.never_gave_up = sorted(self._coverage.never_gave_up)
        summary.on_timers = sorted(map(str, self._on_timers))
        if self._on_timers and not tally.tried:
            summary.reasons.append("no crash point comes in every run, so nothing was tried")
        summary.links = sorted({exchange.split()[0] for exchange in summary.exchanges})
        summary.links_left_out = sorted(self._coverage.links - {*summary.links})
        in_scope = {each.do for each in self._scope.variants}
        summary.faults_left_out = [
            name
            for name, kind in FAULTS.items()
            if name not in in_scope or (kind.needs_a_disk and not self._play.lab.disk_links)
        ]
        conclude(summary)

    def _space(self, first: Sequence[Schedule], variables: object) -> str:
        play = self._play
        return chain.digest(
            {
                "sources": sorted(hashlib.sha256(source.data).hexdigest() for source in play.sources),
                "play": play.number,
                "extra_vars": repr(variables),
                "tags": sorted(play.options.tags or ()),
                "depth": self._limits.depth,
                "retry_wait": self.summary.retry_wait,
                "scope": [[sorted(selection) for selection in each] for each in self._scope],
                "roots": sorted({str(each[0].place) for each in first if not is_disk(each[0].place.link)}),
            }
        )
