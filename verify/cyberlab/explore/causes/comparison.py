"""Counts a failed run's writes against those of runs without faults. What those disagree on is chance."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import and_, or_
from typing import TypeVar

from cyberlab.explore.causes.calls import Call, Kind, Run
from cyberlab.model.events import TaskBegan
from cyberlab.model.history import TaskRecord

K = TypeVar("K")


def repeated(run: Run, usual: Sequence[Run]) -> list[Call]:
    """Return the first write too many of each kind that was accepted more often than without faults."""
    most = most_of(_accepted(each, with_doubtful=True) for each in usual)
    seen, found = Counter[Kind](), dict[Kind, Call]()
    acceptances = ((moment, call) for call in run.writes() for moment in call.accepted)
    for _, call in sorted(acceptances, key=lambda each: each[0]):
        seen[call.kind] += 1
        if 0 < most[call.kind] < seen[call.kind]:
            found.setdefault(call.kind, call)
    return [*found.values()]


def missing(run: Run, usual: Sequence[Run]) -> list[Call]:
    """Return, from a run without faults, the first write of each kind that this run is short of.

    The playbook's own requests are left out, since it knows which of them failed.
    """
    least, has = least_of(map(_accepted, usual)), _accepted(run, with_doubtful=True)
    seen, found = Counter[Kind](), dict[Kind, Call]()
    for call in (each for each in expected(run, usual) if each.is_write and not each.is_from_a_task):
        seen[call.kind] += len(call.accepted)
        if has[call.kind] < min(seen[call.kind], least[call.kind]):
            found.setdefault(call.kind, call)
    return [*found.values()]


def expected(run: Run, usual: Sequence[Run]) -> list[Call]:
    """Return the calls of a run without faults, up to the first task that the failed run did not carry out.

    A fault may end a phase early, and no service is to blame for what the playbook then never asked for.
    """
    if not usual:
        return []
    done, history = Counter(each.where for each in run.history.ended_tasks() if _ran(each)), usual[0].history
    for moment, event in enumerate(history):
        if isinstance(event, TaskBegan) and _ran(history.task(event.task)):
            done[event.where] -= 1
            if done[event.where] < 0:
                return [call for call in usual[0].work if call.sent < moment]
    return usual[0].work


def _ran(task: TaskRecord) -> bool:
    """One that went wrong after a fault is `skipped` too, but says why."""
    return task.result != "skipped" or task.detail is not None


def _accepted(run: Run, *, with_doubtful: bool = False) -> Counter[Kind]:
    counts = Counter[Kind]()
    for call in run.writes():
        counts[call.kind] += len(call.accepted) + (with_doubtful and call.is_in_doubt)
    return counts


def most_of(counts: Iterable[Counter[K]]) -> Counter[K]:
    return reduce(or_, counts, Counter())


def least_of(counts: Iterable[Counter[K]]) -> Counter[K]:
    first, *others = [*counts] or [Counter()]
    return reduce(and_, others, first)
