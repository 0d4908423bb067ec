"""Which exchanges of a run could have come in another order, where that could matter. Pure.

An exchange's rivals are the requests to its callee or to its caller, where at least one of the two writes.
Whether a rival is concurrent cannot be seen from outside, so it is tried: a run holds the exchange until all
else has gone quiet. A rival that was answered in the meantime did not depend on it.
"""

from collections import defaultdict
from collections.abc import Container, Iterator
from heapq import merge
from itertools import pairwise
from math import inf

from cyberlab.model.events import Answered, Delivered, Returned, Sent
from cyberlab.model.faults import Traits
from cyberlab.model.history import Exchange, History
from cyberlab.model.types import callee_of, caller_of, is_disk

_SHORTEST_HOLD, _LONGEST_HOLD = 0.5, 5.0


class Order:
    def __init__(self, history: History, named: Container[int], *, in_turn: bool) -> None:
        """A moment is a position in the history, since two events may have one time."""
        self._sent: dict[int, int] = {}
        self._delivered: dict[int, int] = {}
        self._answered: dict[int, int] = {}
        self._returned: dict[int, int] = {}
        self._by_callee: dict[str, list[Exchange]] = defaultdict(list)
        for moment, event in enumerate(history):
            if isinstance(event, Sent) and event.exchange in named and not is_disk(event.link):
                self._sent[event.exchange] = moment
                self._by_callee[callee_of(event.link)].append(history.exchange(event.exchange))
            elif isinstance(event, Delivered):
                self._delivered.setdefault(event.exchange, moment)
            elif isinstance(event, Answered | Returned):
                self._answered.setdefault(event.exchange, moment)
                self._returned[event.exchange] = moment
        from_tasks = (each for group in self._by_callee.values() for each in group if _is_from_a_task(each))
        self._from_tasks = sorted(from_tasks, key=lambda each: each.number)
        self.has_parallel_tasks = in_turn or any(self._overlaps(self._from_tasks))

    @property
    def winner(self) -> int | None:
        """The exchange that was answered first, of the first two that a callee or the playbook had open."""
        pairs = (
            pair for group in (self._from_tasks, *self._by_callee.values()) for pair in self._overlaps(group)
        )
        numbers = [each.number for each in next(pairs, ())]
        return min(numbers, key=lambda number: self._answered.get(number, inf), default=None)

    def seconds_to_hold(self, exchange: Exchange) -> float | None:
        """Return the length of silence after which no rival is expected, or `None` if it has no rival."""
        for rival in self._rivals(exchange):
            is_in_turn = _is_from_a_task(exchange) and _is_from_a_task(rival) and not self.has_parallel_tasks
            if rival.number > exchange.number and rival.phase == exchange.phase and not is_in_turn:
                return round(min(max(3 * (rival.sent.at - exchange.sent.at), _SHORTEST_HOLD), _LONGEST_HOLD), 1)
        return None

    def overtakers(self, held: Exchange) -> list[int]:
        """Return the rivals that were answered while an exchange was held, in that order."""
        since, until = self._sent.get(held.number, inf), self._delivered.get(held.number, inf)
        answers = ((self._answered.get(each.number, inf), each.number) for each in self._rivals(held))
        return [number for moment, number in sorted(answers) if since < moment < until]

    def pins(self) -> Iterator[tuple[int, int]]:
        """Yield each exchange with the one that its callee answered before it.

        A callee that calls other services is left out. It handles a request in several steps, and the order of
        its own calls is pinned instead.
        """
        callers = {caller_of(each.link) for group in self._by_callee.values() for each in group}
        for callee, group in self._by_callee.items():
            if callee not in callers and any(each.sent.writes for each in group):
                answered = (each for each in group if each.deliveries and each.number in self._answered)
                for earlier, later in pairwise(sorted(answered, key=lambda each: self._answered[each.number])):
                    if Traits.PUSHED not in later.sent.traits:
                        yield later.number, earlier.number

    def _rivals(self, exchange: Exchange) -> Iterator[Exchange]:
        parties = {*exchange.link.split("->")}
        for other in merge(
            *(self._by_callee.get(party, ()) for party in parties), key=lambda each: each.number
        ):
            if other.number != exchange.number and (exchange.sent.writes or other.sent.writes):
                yield other

    def _overlaps(self, exchanges: list[Exchange]) -> Iterator[tuple[Exchange, Exchange]]:
        for earlier, later in pairwise(exchanges):
            is_open = self._sent[later.number] < self._returned.get(earlier.number, inf)
            if is_open and not _share_an_ordered_connection(earlier, later):
                yield earlier, later


def _is_from_a_task(exchange: Exchange) -> bool:
    return Traits.FROM_A_TASK in exchange.sent.traits


def _share_an_ordered_connection(one: Exchange, other: Exchange) -> bool:
    return one.sent.connection == other.sent.connection and Traits.MULTIPLEXED not in one.sent.traits
