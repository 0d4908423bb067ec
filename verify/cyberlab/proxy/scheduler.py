"""Decides which fault a request meets, keeps late requests, and says when they are due. It does no I/O.

`T` is whatever the proxy needs in order to deliver a request later.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from cyberlab.model.errors import CouldNotRun, suggestion
from cyberlab.model.faults import Fault, Step, Traits
from cyberlab.model.match import Match
from cyberlab.model.messages import MAX_RECORDED_BODY, Message, Unread
from cyberlab.protocols.base import Reply

T = TypeVar("T")

_REPLAYABLE = 64


@dataclass(eq=False)
class ArmedFault(Generic[T]):
    id: str
    fault: Fault
    scheduled: bool
    """Whether it belongs to the play's schedule, and so counts only the requests that a schedule can name."""
    seen: int = 0
    """How many requests have fitted its `match`."""
    fired: int = 0
    seen_other: int = 0
    """How many requests have matched its `before` or `after`."""
    is_released: bool = False
    late: list[T] = field(default_factory=list)
    unread: str | None = None
    """Why a request could not be compared with its `match`."""
    unfit_operation: str | None = None
    """An operation that fitted its `match`, but to which this fault cannot happen."""

    @property
    def can_fire(self) -> bool:
        return not self.is_released and self.fired != self.fault.times

    @property
    def is_active(self) -> bool:
        """Whether it may still fire, or awaits its `before` or `after`. Once it is not, it never is again."""
        other = self.fault.after or (not self.is_released and self.fault.before)
        return self.can_fire or bool(other and self.seen_other < other.nth)

    def release(self) -> list[T]:
        """Disarm it, and hand over its late requests in the order in which they came."""
        self.is_released = True
        late, self.late = self.late, []
        return late

    @property
    def shortfall(self) -> str | None:
        """How it did less than the play asked for, if it did."""
        fault = self.fault
        if self.unread:
            return f"may have missed a request: {self.unread}"
        if fault.optional:
            return None
        if not self.fired:
            return "never fired" + (
                f", as it cannot happen to `{self.unfit_operation}`" if self.unfit_operation else ""
            )
        if fault.after and self.seen_other < fault.after.nth:
            return "never met its `after`"
        if self.is_released:
            return None
        if fault.times not in (self.fired, "always"):
            return f"fired {self.fired} of {fault.times} times"
        return "never met its `before`" if fault.before and not self.scheduled else None


class Admission(NamedTuple, Generic[T]):
    fault: ArmedFault[T] | None
    overtaking: list[ArmedFault[T]]
    """The faults whose late requests must be delivered first."""
    yielding: list[ArmedFault[T]]
    """The faults whose requests are to wait for this one."""


class Scheduler(Generic[T]):
    def __init__(self) -> None:
        self._armed: dict[str, ArmedFault[T]] = {}
        self._active: list[ArmedFault[T]] = []
        self._replies: dict[str, deque[Reply]] = defaultdict(lambda: deque(maxlen=_REPLAYABLE))

    @property
    def armed(self) -> Iterable[ArmedFault[T]]:
        return self._armed.values()

    @property
    def active(self) -> list[ArmedFault[T]]:
        """The faults that a request can still concern, in the order in which they were armed."""
        self._active = [armed for armed in self._active if armed.is_active]
        return self._active

    def arm(self, fault: Fault, *, scheduled: bool = False) -> ArmedFault[T]:
        name = fault.id or f"fault-{len(self._armed) + 1}"
        if name in self._armed:
            raise CouldNotRun(f"a fault with the id `{name}` was armed before")
        self._armed[name] = ArmedFault(name, fault, scheduled)
        self._active.append(self._armed[name])
        return self._armed[name]

    def find(self, name: str) -> ArmedFault[T]:
        if name not in self._armed:
            raise CouldNotRun(f"no fault has the id `{name}`. {suggestion(name, self._armed)}")
        return self._armed[name]

    def admit(self, link: str, request: Message, traits: Traits, *, counts: bool) -> Admission[T]:
        """Count a request. Of the faults that could fire on it, the one that was armed first does."""
        overtaking, yielding, ready = [], [], []
        for armed in self.active:
            if counts or not armed.scheduled:
                try:
                    if self._is_awaited(armed, link, request):
                        yielding += [armed] * bool(armed.fault.after)
                        overtaking += [armed] * bool(armed.late)
                    ready += [armed] * self._is_ready(armed, link, request, traits)
                except Unread as reason:
                    armed.unread = str(reason)
        ready = [armed for armed in ready if armed not in (*overtaking, *yielding)]
        if ready:
            ready[0].fired += 1
        return Admission(ready[0] if ready else None, overtaking, yielding)

    def outages_due(self) -> list[ArmedFault[T]]:
        """Return the faults that are to refuse the next connection on their link."""
        refusing = (armed for armed in self.active if Step.REFUSE in armed.fault.steps)
        return [armed for armed in refusing if armed.can_fire and armed.seen >= armed.fault.nth - 1]

    def remember(self, link: str, reply: Reply) -> None:
        """Keep a whole reply for `replay_response`."""
        if reply.request.message.size <= MAX_RECORDED_BODY:
            self._replies[link].append(reply)

    def earlier_reply(self, fault: Fault, request: Message) -> Reply | None:
        """Find the latest reply to a request that fits `of`, or has this one's operation, path or method."""
        method, path = str(request.fields.get("method")), str(request.fields.get("path"))
        alike = [Match(operation=request.operation), Match(method=method, path=path), Match(method=method)]
        for match in [fault.of] if fault.of else alike:
            for reply in reversed(self._replies[fault.link]):
                if match.fits(reply.request.message):
                    return reply
        return None

    def _is_ready(self, armed: ArmedFault[T], link: str, request: Message, traits: Traits) -> bool:
        fault = armed.fault
        if not (armed.can_fire and link == fault.link and fault.match.fits(request)):
            return False
        armed.seen += 1
        if not fault.can_meet(traits):
            armed.unfit_operation = request.operation
            return False
        if Step.REFUSE in fault.steps and Traits.FROM_A_TASK not in traits:
            return False  # too late, since its caller has connected
        can_act = Step.REPLAY not in fault.steps or self.earlier_reply(fault, request) is not None
        return armed.seen >= fault.nth and can_act

    def _is_awaited(self, armed: ArmedFault[T], link: str, request: Message) -> bool:
        other = armed.fault.before or armed.fault.after
        if not (other and link == other.link and other.match.fits(request)):
            return False
        armed.seen_other += 1
        return armed.seen_other == other.nth
