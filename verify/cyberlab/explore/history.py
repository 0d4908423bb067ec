"""Reads from a run's trace whether its schedule was reached, and what could be tried next. Pure."""

from collections.abc import Iterable, Sequence

from cyberlab.explore.naming import Names
from cyberlab.explore.schedules import Opening, Schedule, Scope
from cyberlab.lab.messages import Exchange, FaultEvent


def fault_id(position: int) -> str:
    return f"explored-{position + 1}"


class History:
    def __init__(self, schedule: Schedule, events: Iterable[object]) -> None:
        self._schedule = schedule
        self._events = [event for event in events if isinstance(event, Exchange | FaultEvent)]
        self.exchanges = [event for event in self._events if isinstance(event, Exchange) and event.counts]
        self._decided = {
            (event.id, event.state): event.exchange
            for event in self._events
            if isinstance(event, FaultEvent) and event.exchange is not None
        }

    @property
    def missed(self) -> str | None:
        """An exchange that the schedule names and that the run did not come to."""
        for position, injection in enumerate(self._schedule):
            if (fault_id(position), "fired") not in self._decided:
                return str(injection.place)
            if injection.before and (fault_id(position), "released") not in self._decided:
                return str(injection.before)
        return None

    def openings(self, names: Names, scope: Scope, given: Sequence[str | None] = ()) -> list[Opening]:
        """`given` names the faults of the play's own schedule, which are decisions too."""
        positions = {fault_id(position): position for position in range(len(self._schedule))}
        decisions = [
            number for (name, _), number in self._decided.items() if name in positions or name in given
        ]
        last = max(decisions, default=0)
        # Releases before one and the same exchange are decided in the order of their faults.
        released_there = [p for name, p in positions.items() if self._decided.get((name, "released")) == last]
        places = dict(zip((each.number for each in self.exchanges), names.places(self.exchanges), strict=True))
        pending: dict[str, int] = {}
        answered: dict[tuple[str, str], float] = {}
        openings = []
        for event in self._events:
            if isinstance(event, FaultEvent):
                if event.state == "fired" and (event.id in positions) and self._is_late(positions[event.id]):
                    pending[event.id] = positions[event.id]
                elif event.state == "released":
                    pending.pop(event.id, None)
                continue
            kind = (event.link, event.method)
            if event.counts and event.number >= last and not event.fault and scope.has_link(event.link):
                after = max(released_there, default=-1) if event.number == last else -1
                can_replay = kind in answered and answered[kind] <= event.at
                openings.append(
                    Opening(places[event.number], can_replay, tuple(p for p in pending.values() if p > after))
                )
            if _can_be_replayed(event) and event.ended is not None:
                answered[kind] = min(answered.get(kind, event.ended), event.ended)
        return openings

    def _is_late(self, position: int) -> bool:
        injection = self._schedule[position]
        return "late" in injection.move and injection.before is None


def _can_be_replayed(exchange: Exchange) -> bool:
    """The reply to a late request is left out, since the trace does not say when it came."""
    kept = exchange.reply is not None and None not in (exchange.reply.body, exchange.request.body)
    return kept and exchange.fault != "late"
