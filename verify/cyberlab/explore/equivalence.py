"""Which schedules need no run, because another one is sure to do the same to every service. Pure.

A statement inside a transaction is rolled back when its session ends, whether or not it had arrived. So of two
faults that differ only in that, one is enough.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from cyberlab.explore.naming import Place
from cyberlab.explore.schedules import Schedule, Scope
from cyberlab.explore.trial import Trial
from cyberlab.model.events import Sent
from cyberlab.model.faults import Traits
from cyberlab.model.history import History

ROLLED_BACK = "a statement is rolled back whether or not it arrived"

_DELIVERING = {
    "drop_request": "drop_response",
    "kill_caller_before": "kill_caller_after",
    "kill_callee_before": "kill_callee_after",
}
"""The second of each pair is kept, since it also uses up a sequence's number."""
_CHANGES_ROWS = re.compile(r"(INSERT|UPDATE|DELETE|MERGE) [^;]*")
_READS_ROWS = re.compile(r"SELECT [^;]*")


class Equivalents(NamedTuple):
    """What one run shows of the schedules that add a fault to it."""

    faults: Collection[str] = ()
    """Those whose counterpart is in scope."""
    uncommitted: Collection[Place] = ()

    @classmethod
    def after(cls, trial: Trial, scope: Scope) -> "Equivalents":
        """With concurrent requests a statement may wait for a lock, and then it matters whether it arrived."""
        if trial.course.reversed_race:
            return cls()
        in_scope, places = {variant.do for variant in scope.variants}, trial.course.places
        return cls(
            [fault for fault, counterpart in _DELIVERING.items() if counterpart in in_scope],
            {places[number] for number in _uncommitted(trial.result.history) if number in places},
        )

    def covers(self, schedule: Schedule) -> bool:
        return schedule[-1].variant.do in self.faults and schedule[-1].place in self.uncommitted

    def others(self, schedules: Callable[[], Iterator[Schedule]]) -> Iterator[Schedule]:
        return (each for each in schedules() if not self.covers(each))


def _uncommitted(history: History) -> Iterator[int]:
    """Yield the plain statements of a transaction, while it is the only one that may hold locks."""
    may_be_open: set[int] = set()
    surely_open: set[int] = set()
    for sent in history.of(Sent):
        operation, connection = sent.request.operation, sent.connection
        if operation in ("BEGIN", "START") and sent.routine and Traits.SESSION in sent.traits:
            may_be_open.add(connection)
            surely_open.add(connection)
        elif _CHANGES_ROWS.fullmatch(operation) or (_READS_ROWS.fullmatch(operation) and not sent.writes):
            if connection in surely_open and len(may_be_open) == 1:
                yield sent.exchange
        else:
            surely_open.discard(connection)
            if operation in ("COMMIT", "ROLLBACK"):
                may_be_open.discard(connection)
