"""Learns from a few long runs how long the others must wait for retries. Pure.

A caller cannot tell a lost request from a lost reply, so both are one kind of trouble. The first schedule that
gives a request some kind of trouble is a probe: it waits until the services have been silent for
`explore.retry_wait`. If they sent nothing in the background, later schedules of that kind do not wait.
Otherwise those wait for as many requests as the probe saw, and then for twice its longest pause before one.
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


class _Reaction(NamedTuple):
    """What the services did after one kind of trouble."""

    expected: Counter[str]
    """The number of requests on each link. It is empty if none was sent in the background."""
    silence: float


class Retries:
    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._reactions: dict[Hashable, _Reaction] = {}

    def probe_for(self, schedule: Schedule) -> Hashable | None:
        """Return the kind of trouble that this schedule would probe, or `None` if it needs no probe."""
        trouble = _trouble(schedule)
        return None if trouble in self._reactions or not self._limit else trouble

    def wait_for(self, schedule: Schedule) -> RetryWait:
        reactions = {fault: self._reactions.get(trouble) for fault, trouble in _troubles(schedule).items()}
        if None in reactions.values():
            return RetryWait(self._limit)
        known = {fault: reaction for fault, reaction in reactions.items() if reaction}
        expected = {fault: reaction.expected for fault, reaction in known.items() if reaction.expected}
        return RetryWait(max(reaction.silence for reaction in known.values()), expected, self._limit)

    def learn(self, schedule: Schedule, history: History, longest_silence: float | None) -> None:
        sent = sent_since(history, fault_id(len(schedule) - 1) if schedule else None)
        is_background = not _in_the_foreground(history).issuperset(each.exchange for each in sent)
        expected = Counter(each.link for each in sent if is_background)
        silence = 0 if longest_silence is None else min(self._limit, 2 * longest_silence + _MARGIN)
        earlier = self._reactions.get(trouble := _trouble(schedule), _Reaction(Counter(), 0))
        self._reactions[trouble] = _Reaction(earlier.expected | expected, max(earlier.silence, silence))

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
    noticed = next((step for step in steps if step in (Step.STALL, Step.CUT)), steps[-1])
    if not killed and (is_clients(place.link) or noticed in _UNNOTICED):
        return None
    return len(schedule), place._replace(nth=0), noticed, variant.on("").status, *killed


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
