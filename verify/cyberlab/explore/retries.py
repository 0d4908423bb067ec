"""Learns from a few long runs how long the others must wait for retries. Pure.

A caller cannot tell a lost request from a lost reply, so it reacts to both alike. The first schedule that gives
one request one kind of trouble is a probe: it waits until the services have been silent for
`explore.retry_wait`. If they sent nothing of their own accord, later schedules of that kind do not wait.
Otherwise those wait until as many requests have come as in the probe, and then for twice the silence that the
probe saw broken.
"""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from cyberlab.explore.schedules import Schedule, fault_id
from cyberlab.model.events import Returned, Sent
from cyberlab.model.faults import KILLS, Step
from cyberlab.model.history import History
from cyberlab.model.types import is_clients, is_disk
from cyberlab.runner.retries import RetryWait, sent_since

_MARGIN = 0.1
_UNNOTICED = (Step.FORWARD, Step.RETURN)


class _Habit(NamedTuple):
    expected: Counter[str]
    """The requests on each link. It is empty if services sent none of their own accord."""
    silence: float


class Retries:
    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._habits: dict[Hashable, _Habit] = {}

    def probe_for(self, schedule: Schedule) -> Hashable | None:
        """Name what a run of the schedule would find out, unless that is known or does not matter."""
        trouble = _trouble(schedule)
        return None if trouble in self._habits or not self._limit else trouble

    def wait_for(self, schedule: Schedule) -> RetryWait:
        habits = {fault: self._habits.get(trouble) for fault, trouble in _troubles(schedule).items()}
        if None in habits.values():
            return RetryWait(self._limit)
        known = {fault: habit for fault, habit in habits.items() if habit}
        expected = {fault: habit.expected for fault, habit in known.items() if habit.expected}
        return RetryWait(max(habit.silence for habit in known.values()), expected, self._limit)

    def learn(self, schedule: Schedule, history: History, longest_silence: float | None) -> None:
        sent = sent_since(history, fault_id(len(schedule) - 1) if schedule else None)
        is_background = not _in_the_foreground(history).issuperset(each.exchange for each in sent)
        expected = Counter(each.link for each in sent if is_background)
        silence = 0 if longest_silence is None else min(self._limit, 2 * longest_silence + _MARGIN)
        earlier = self._habits.get(trouble := _trouble(schedule), _Habit(Counter(), 0))
        self._habits[trouble] = _Habit(earlier.expected | expected, max(earlier.silence, silence))

    def for_replay(self, schedule: Schedule, *, settles: bool) -> float:
        """Say how long a replay must wait. `settles` is whether the play itself says when its work is done."""
        wait = self.wait_for(schedule)
        return self._limit if wait.silence or (wait.expected and not settles) else 0


def _troubles(schedule: Schedule) -> dict[str | None, Hashable]:
    each = {fault_id(position): _trouble(schedule[: position + 1]) for position in range(len(schedule))}
    return {None: _trouble(()), **{fault: trouble for fault, trouble in each.items() if trouble is not None}}


def _trouble(schedule: Schedule) -> Hashable | None:
    """Describe a schedule's last fault as services experience it, or return `None` if none notices."""
    if not schedule:
        return "none"
    place, variant = schedule[-1].place, schedule[-1].variant
    if is_disk(place.link):  # the same file is synced at quite different stages of the work
        return len(schedule), place, variant
    steps, killed = variant.steps, KILLS.intersection(variant.steps)
    felt = next((step for step in steps if step in (Step.STALL, Step.CUT)), steps[-1])
    if not killed and (is_clients(place.link) or felt in _UNNOTICED):
        return None
    return len(schedule), place._replace(nth=0), felt, variant.on("").status, *killed


def _in_the_foreground(history: History) -> set[int]:
    """Return the exchanges that began and ended while the playbook waited for one and the same reply."""
    awaited: set[int] = set()
    within: dict[int, set[int]] = {}
    found = set()
    for event in history:
        if isinstance(event, Sent):
            if is_clients(event.link) and not event.routine:
                awaited.add(event.exchange)
            else:
                within[event.exchange] = {*awaited}
        elif isinstance(event, Returned):
            awaited.discard(event.exchange)
            if within.pop(event.exchange, set()) & awaited:
                found.add(event.exchange)
    return found
