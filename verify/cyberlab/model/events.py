"""Everything that happens in a run. An event is never changed: what happens next is another event.

`at` is in seconds since the lab opened. The supervisor's clock times a `LabEvent`, and the runner's the rest.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from cyberlab.model.faults import Traits
from cyberlab.model.messages import Message
from cyberlab.model.types import Json, is_clients, is_disk

Phase = Literal["start", "setup", "pre_tasks", "tasks", "recover", "invariants", "evidence"]
TaskResult = Literal["passed", "failed", "inconclusive", "done", "skipped"]
FaultState = Literal["armed", "fired", "released", "ended", "expired", "blocked", "ineffective"]
ServiceState = Literal[
    "started", "stopped", "killed", "paused", "resumed", "exited", "disk_full", "disk_free", "survived"
]


class _Event(Struct, frozen=True, array_like=True, tag=True):
    at: float


class Sent(_Event, frozen=True):
    """A request reached the proxy, which starts an exchange."""

    exchange: int
    link: str
    connection: int
    request: Message
    writes: bool = True
    """False only if its protocol says that it changes nothing."""
    routine: bool = False
    """Whether it is a poll or is listed in `explore.ignore`."""
    counts: bool = False
    """Whether a schedule counts it, and so can aim a fault at it."""
    traits: Traits = Traits.HAS_ERROR | Traits.HAS_STATUS

    @property
    def is_a_services_own(self) -> bool:
        """Whether a service sent it as part of its work, unlike the playbook's requests and routine ones."""
        return not (self.routine or is_clients(self.link) or is_disk(self.link))


class Delivered(_Event, frozen=True):
    """The callee was given the request. Its deliveries are numbered from 1."""

    exchange: int


class Answered(_Event, frozen=True):
    """The callee replied to one delivery. A reply that is not complete may be followed by a fuller one."""

    exchange: int
    delivery: int
    reply: Message


class Returned(_Event, frozen=True):
    """The caller got the reply to a delivery, a reply of the proxy's making, or nothing."""

    exchange: int
    got: int | Message | None
    final: bool = True


class UnreadTraffic(_Event, frozen=True):
    """From here on, one connection carried bytes that the proxy passed without reading them."""

    link: str
    connection: int
    reason: str


class Refused(_Event, frozen=True):
    """A call to an outside host reached no stand-in. `link` has that host in the callee's place."""

    link: str
    reason: str


class FaultEvent(_Event, frozen=True):
    """`blocked` says that the order of requests that the fault asks for cannot happen.

    A fault that takes time is followed by `ended`; or by `expired`, if the caller waited it out.
    """

    id: str
    do: str
    link: str
    state: FaultState
    exchange: int | None = None
    """The one on which it fired, or before which it was released."""
    reason: str | None = None
    """Why it was `ineffective`."""


class ServiceEvent(_Event, frozen=True):
    """`survived` says that a service still answered after it was killed, stopped or paused."""

    name: str
    state: ServiceState
    exit_code: int | None = None


class PowerLost(_Event, frozen=True):
    """What a dead service had not synced was taken from its disk."""

    name: str
    lost: list[str]
    """A line for each file that is now different."""
    reason: str | None = None
    """Why the lab could not tell what to take, and took nothing."""


def loss_of(name: str, lost: Sequence[str], reason: str | None) -> str:
    """Put a `PowerLost` into words."""
    if reason:
        return f"the lab cannot tell what {name} would lose with its power: {reason}"
    what = "and with it what it had not synced:" if lost else "and had synced everything"
    return "\n  ".join([f"{name} lost power, {what}", *lost])


class PhaseBegan(_Event, frozen=True):
    phase: Phase


class TaskBegan(_Event, frozen=True):
    task: int
    name: str
    module: str
    where: str
    check: bool


class TaskEnded(_Event, frozen=True):
    task: int
    result: TaskResult
    check: bool
    detail: str | None = None
    observed: dict[str, Json] | None = None


class Hidden(_Event, frozen=True):
    """A task with `no_log` made this exchange."""

    exchange: int


LabEvent = (
    Sent | Delivered | Answered | Returned | UnreadTraffic | Refused | FaultEvent | ServiceEvent | PowerLost
)
Event = LabEvent | PhaseBegan | TaskBegan | TaskEnded | Hidden
