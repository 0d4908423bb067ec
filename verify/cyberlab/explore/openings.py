"""Reads from a run's history whether it followed its schedule, and what could be tried next. Pure."""

import math
from collections.abc import Collection
from functools import cached_property

from cyberlab.explore.naming import Names, Place
from cyberlab.explore.races import Order
from cyberlab.explore.schedules import REORDER, Injection, Opening, Schedule, Scope, Variant, fault_id
from cyberlab.model.events import Answered, FaultEvent, Sent
from cyberlab.model.faults import Fault, Step, Traits
from cyberlab.model.history import Exchange, History
from cyberlab.model.types import is_disk

_LEAST_OVERTAKING_TIMEOUT = 2


def named_exchanges(history: History) -> list[Exchange]:
    """Return the exchanges that a schedule can name."""
    return [each for each in history.exchanges() if each.sent.counts and each.phase in ("tasks", "recover")]


class Course:
    """What happened in one run, compared with its schedule."""

    def __init__(self, schedule: Schedule, history: History, names: Names, *, in_turn: bool = False) -> None:
        self._in_turn = in_turn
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
            name, place, other = fault_id(position), injection.place, injection.other
            if injection.nth_on_link and (name, "fired") in self._decided:
                continue
            released = [("released", other)] if other and not injection.yields else []
            for state, meant in [("fired", place), *released]:
                if (hit := self.places.get(self._decided.get((name, state), 0))) != meant:
                    return (
                        f"the fault meant for {meant} hit {hit}" if hit else f"the run did not come to {meant}"
                    )
            is_last = position == len(self._schedule) - 1  # a later fault may keep a rival from coming at all
            if other and is_last and other not in self.places.values():
                return f"the run did not come to {other}"
        return None

    @property
    def missed_point(self) -> Place | None:
        """The crash point or new connection that the run did not come to, if it left its schedule there."""
        fired = {name for name, state in self._decided if state == "fired"}
        missed = next((each for at, each in enumerate(self._schedule) if fault_id(at) not in fired), None)
        return missed.place if missed and (is_disk(missed.place.link) or missed.nth_on_link) else None

    @property
    def has_parallel_tasks(self) -> bool:
        return self._order.has_parallel_tasks

    @property
    def reversed_race(self) -> Schedule:
        """A schedule under which the first race of this run, if it had one, goes the other way."""
        winner = self._order.winner
        return (Injection(self.places[winner], REORDER),) if winner else ()

    @property
    def overtakers(self) -> list[Place]:
        """The rivals that were answered while the schedule's last fault held a request until all was quiet."""
        if not (self._schedule and self._schedule[-1].yields and not self._schedule[-1].other):
            return []
        held = self._history.exchange(self._decided[fault_id(len(self._schedule) - 1), "fired"])
        return [self.places[number] for number in self._order.overtakers(held)]

    def pinned(self) -> Schedule:
        """Return a schedule with the same faults, under which rivals come in the order that they had here."""
        faults = [each for each in self._schedule if not each.yields]
        pairs = dict(self._order.pins())
        for position, injection in enumerate(self._schedule):
            held = self._decided.get((fault_id(position), "fired")) if injection.yields else None
            if held and (overtakers := self._order.overtakers(self._history.exchange(held))):
                pairs[held] = overtakers[-1]
        taken, timeout = {each.place for each in faults}, self.overtaking_timeout
        pins = [
            Injection(place, REORDER, self.places[earlier], timeout)
            for later, earlier in sorted(pairs.items())
            if (place := self.places[later]) not in taken
        ]
        return (*faults, *pins) if pins else self._schedule

    @property
    def overtaking_timeout(self) -> int:
        """The seconds that a callee gets to answer a late request before it counts as blocked."""
        slowest = max((each.seconds_in_callee for each in named_exchanges(self._history)), default=0)
        return max(_LEAST_OVERTAKING_TIMEOUT, math.ceil(3 * slowest))

    def openings(self, scope: Scope, timeout: float, given: Collection[str | None] = ()) -> list[Opening]:
        """Return where a further fault could go: after the last one, counting the play's own in `given`."""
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
            elif isinstance(event, Sent) and event.exchange >= last and self._can_be_faulted(event, scope):
                after = max(released_there, default=-1) if event.exchange == last else -1
                exchange = self._history.exchange(event.exchange)
                impossible = set() if _kind(event) in replayable else {Step.REPLAY}
                if after >= 0:  # a refused request never comes, so nothing could be released before it
                    impossible.add(Step.REFUSE)
                usable = (each for each in variants if impossible.isdisjoint(each.steps))
                acting = tuple(filter(None, (self._injection_at(each, exchange, timeout) for each in usable)))
                late = () if is_disk(event.link) else tuple(p for p in pending.values() if p > after)
                is_a_write = event.writes and Traits.FROM_A_TASK not in event.traits
                openings.append(Opening(self.places[event.exchange], acting, late, is_a_write))
        return openings

    def _injection_at(self, variant: Variant, exchange: Exchange, timeout: float) -> Injection | None:
        fault, injection = variant.on(exchange.link), Injection(self.places[exchange.number], variant)
        if not _is_worth_trying(fault, exchange.sent.traits):
            return None
        if Step.YIELD in fault.steps:
            seconds = self._order.seconds_to_hold(exchange)
            return injection._replace(seconds=seconds) if seconds else None
        if Step.REFUSE in fault.steps:
            earlier = (number for number, place in self.places.items() if place.link == exchange.link)
            return injection._replace(nth_on_link=sum(number <= exchange.number for number in earlier))
        return injection._replace(seconds=timeout) if Step.STALL in fault.steps else injection

    @cached_property
    def _order(self) -> Order:
        return Order(self._history, self.places, in_turn=self._in_turn)

    @cached_property
    def places(self) -> dict[int, Place]:
        exchanges = named_exchanges(self._history)
        return dict(zip((each.number for each in exchanges), self._names.places(exchanges), strict=True))

    def _can_be_faulted(self, sent: Sent, scope: Scope) -> bool:
        is_named = sent.exchange in self.places and scope.has_link(sent.link)
        return is_named and not self._history.exchange(sent.exchange).fault


def _is_worth_trying(fault: Fault, traits: Traits) -> bool:
    """An `http` task treats all lost replies alike, and all errors, so one variant of each is enough."""
    if Step.REFUSE in fault.steps:
        return Traits.CONNECTS in traits
    is_redundant = Traits.FROM_A_TASK in traits and (fault.status or {Step.STALL, Step.CUT} & {*fault.steps})
    return fault.can_meet(traits) and not (is_redundant or fault.kills_the_playbook)


def _kind(sent: Sent) -> tuple[str, object]:
    return sent.link, sent.request.fields.get("method")


def _can_be_replayed(exchange: Exchange, answer: Answered) -> bool:
    """The proxy remembers whole, small replies to small requests."""
    is_small = not (answer.reply.unread or exchange.request.unread)
    return is_small and answer.reply.complete
