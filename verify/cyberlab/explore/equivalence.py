"""Which schedules need no run, because another one is sure to do the same to every service. Pure."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from cyberlab.explore.naming import Place
from cyberlab.explore.schedules import Opening, Schedule, Scope
from cyberlab.model.events import PhaseBegan, Returned, Sent, ServiceEvent, TaskBegan, TaskEnded
from cyberlab.model.faults import Traits
from cyberlab.model.history import History
from cyberlab.model.types import callee_of

ROLLED_BACK = "a statement is rolled back whether or not it arrived"
UNOBSERVED = "nothing looks at a late request's callee before the next release"

_DELIVERING = {
    "drop_request": "drop_response",
    "kill_caller_before": "kill_caller_after",
    "kill_callee_before": "kill_callee_after",
}
"""Each pair ends a session in the same way. The second is kept, since it also uses up a sequence's number."""
_CHANGES_ROWS = re.compile(r"(INSERT|UPDATE|DELETE|MERGE) [^;]*")
_READS_ROWS = re.compile(r"SELECT [^;]*")


class Equivalents(NamedTuple):
    """What one run shows of the schedules that follow from it."""

    faults: Collection[str]
    """Those that have a counterpart in scope."""
    uncommitted: Collection[Place]
    needless_releases: Collection[Place]

    def needed(self, parent: Schedule, children: Callable[[], Iterator[Schedule]]) -> Iterator[Schedule]:
        return (child for child in children() if not self.reason_to_skip(parent, child))

    def reason_to_skip(self, parent: Schedule, child: Schedule) -> str | None:
        if len(child) > len(parent):
            is_same = child[-1].variant.do in self.faults and child[-1].place in self.uncommitted
            return ROLLED_BACK if is_same else None
        released = next(new for old, new in zip(parent, child, strict=True) if old != new)
        return UNOBSERVED if not released.yields and released.other in self.needless_releases else None


def find(
    schedule: Schedule,
    history: History,
    places: Mapping[int, Place],
    openings: Sequence[Opening],
    scope: Scope,
    *,
    passive: Collection[str],
) -> Equivalents:
    """`passive` names the services that call nobody, and that no other service reaches but by a link."""
    in_scope = {variant.do for variant in scope.variants}
    late = {
        each.place: callee_of(schedule[each.pending[0]].place.link)
        for each in openings
        if len(each.pending) == 1
    }
    points = {number: late[place] for number, place in places.items() if late.get(place) in passive}
    return Equivalents(
        [fault for fault, counterpart in _DELIVERING.items() if counterpart in in_scope],
        {places[number] for number in _uncommitted(history) if number in places},
        {places[number] for number in _unobserved(history, points)},
    )


def _uncommitted(history: History) -> Iterator[int]:
    """Yield the plain statements that follow a `BEGIN` on their connection, with only their like between."""
    in_transaction: set[int] = set()
    for sent in history.of(Sent):
        operation = sent.request.operation
        is_plain = _CHANGES_ROWS.fullmatch(operation) or (_READS_ROWS.fullmatch(operation) and not sent.writes)
        if operation in ("BEGIN", "START") and sent.routine and Traits.SESSION in sent.traits:
            in_transaction.add(sent.connection)
        elif not is_plain:
            in_transaction.discard(sent.connection)
        elif sent.connection in in_transaction:
            yield sent.exchange


def _unobserved(history: History, points: Mapping[int, str]) -> Iterator[int]:
    """Yield each point of release from which, up to the next, nothing could see the late request's callee.

    `points` has that callee for each. It must have no session, poll or open request, and the playbook must be
    waiting for one `http` task all the while.
    """
    watched = {
        callee_of(each.link) for each in history.of(Sent) if each.routine or Traits.SESSION in each.traits
    }
    tasks: dict[int, str] = {}
    open_requests: dict[int, str] = {}
    point = None
    for event in history:
        if isinstance(event, Sent):
            if point and event.exchange in points:
                yield point
            open_requests[event.exchange] = callee_of(event.link)
            is_unseen = event.exchange in points and points[event.exchange] not in {
                *watched,
                *open_requests.values(),
            }
            point = event.exchange if is_unseen and [*tasks.values()] == ["http"] else None
        elif isinstance(event, Returned) and event.final:
            open_requests.pop(event.exchange, None)
        elif isinstance(event, TaskBegan | TaskEnded | PhaseBegan | ServiceEvent):
            point = None
            if isinstance(event, TaskBegan):
                tasks[event.task] = event.module
            elif isinstance(event, TaskEnded):
                del tasks[event.task]
