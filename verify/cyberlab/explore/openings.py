"""Reads from a run's history whether it followed its schedule, and what could be tried next. Pure."""

import math
from collections.abc import Collection
from functools import cached_property

from cyberlab.explore.naming import Names, Place
from cyberlab.explore.schedules import Opening, Schedule, Scope, fault_id
from cyberlab.model.events import Answered, FaultEvent, Sent
from cyberlab.model.faults import Fault, Step
from cyberlab.model.history import Exchange, History
from cyberlab.model.types import is_disk

_SHORTEST_OVERTAKING = 2


def named_exchanges(history: History) -> list[Exchange]:
    """Return the exchanges that a schedule can name."""
    return [each for each in history.exchanges() if each.sent.counts and each.phase in ("tasks", "recover")]


class Course:
    """The way that one run took under its schedule."""

    def __init__(self, schedule: Schedule, history: History, names: Names) -> None:
        self._schedule = schedule
        self._history = history
        self._names = names
        self._decided: dict[tuple[str, str], int] = {
            (event.id, event.state): event.exchange
            for event in history.of(FaultEvent)
            if event.state in ("fired", "released") and event.exchange is not None
        }

    @cached_property
    def departure(self) -> str | None:
        """Say where the run left its schedule, if it did."""
        for position, injection in enumerate(self._schedule):
            for state, place in (("fired", injection.place), ("released", injection.before)):
                hit = self._places.get(self._decided.get((fault_id(position), state), 0))
                if place and hit != place:
                    return (
                        f"the fault meant for {place} hit {hit}" if hit else f"the run did not come to {place}"
                    )
        return None

    @property
    def missed_point(self) -> Place | None:
        """The crash point that the run did not come to, if that is where it left its schedule."""
        fired = {name for name, state in self._decided if state == "fired"}
        missed = (each.place for at, each in enumerate(self._schedule) if fault_id(at) not in fired)
        place = next(missed, None)
        return place if place and is_disk(place.link) else None

    @property
    def overtaking_timeout(self) -> int:
        """How long a callee that is not blocked may take over a late request, judging by this run."""
        slowest = max((each.seconds_in_callee for each in named_exchanges(self._history)), default=0)
        return max(_SHORTEST_OVERTAKING, math.ceil(3 * slowest))

    def openings(self, scope: Scope, given: Collection[str | None] = ()) -> list[Opening]:
        """`given` names the faults of the play's own schedule, which are decisions too."""
        positions = {fault_id(position): position for position in range(len(self._schedule))}
        last = max(
            (at for (name, _), at in self._decided.items() if name in positions or name in given), default=0
        )
        # Releases before one and the same exchange are decided in the order of their faults.
        released_there = [p for name, p in positions.items() if self._decided.get((name, "released")) == last]
        pending: dict[str, int] = {}
        replayable: set[tuple[str, object]] = set()
        openings, variants = [], scope.variants
        for event in self._history:
            if isinstance(event, FaultEvent) and event.id in positions:
                if event.state == "fired" and self._schedule[positions[event.id]].awaits_release:
                    pending[event.id] = positions[event.id]
                elif event.state == "released":
                    pending.pop(event.id, None)
            elif isinstance(event, Answered):
                if _can_be_replayed(exchange := self._history.exchange(event.exchange), event):
                    replayable.add(_kind(exchange.sent))
            elif isinstance(event, Sent) and event.exchange >= last and self._is_open(event, scope):
                after = max(released_there, default=-1) if event.exchange == last else -1
                faults = {each: each.on(event.link) for each in variants}
                usable = (each for each, fault in faults.items() if _can_meet(fault, event))
                acting = tuple(
                    each for each in usable if Step.REPLAY not in each.steps or _kind(event) in replayable
                )
                late = () if is_disk(event.link) else tuple(p for p in pending.values() if p > after)
                openings.append(Opening(self._places[event.exchange], acting, late))
        return openings

    @cached_property
    def _places(self) -> dict[int, Place]:
        exchanges = named_exchanges(self._history)
        return dict(zip((each.number for each in exchanges), self._names.places(exchanges), strict=True))

    def _is_open(self, sent: Sent, scope: Scope) -> bool:
        is_named = sent.exchange in self._places and scope.has_link(sent.link)
        return is_named and not self._history.exchange(sent.exchange).fault


def _can_meet(fault: Fault, sent: Sent) -> bool:
    return fault.can_meet(sent.traits) and not fault.kills_the_playbook


def _kind(sent: Sent) -> tuple[str, object]:
    return sent.link, sent.request.fields.get("method")


def _can_be_replayed(exchange: Exchange, answer: Answered) -> bool:
    """The proxy remembers whole, small replies to small requests."""
    is_small = not (answer.reply.unread or exchange.request.unread)
    return is_small and answer.reply.complete
