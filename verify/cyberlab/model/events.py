"""Everything that happens in a run. An event is never changed: what happens next is another event.

`at` is in seconds since the lab opened. The supervisor's clock times a `LabEvent`, and the runner's the rest.
"""

from typing import Literal

from msgspec import Struct

from cyberlab.model.messages import Message
from cyberlab.model.types import Json, is_clients

Phase = Literal["start", "setup", "pre_tasks", "tasks", "recover", "invariants", "evidence"]
TaskResult = Literal["passed", "failed", "inconclusive", "done", "skipped"]
FaultState = Literal["armed", "fired", "released", "blocked", "ineffective"]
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
    """Whether a schedule can name it."""
    pushed: bool = False
    """Whether it is known only by what the callee sent."""
    protocol: str = "http"

    @property
    def is_a_services_own(self) -> bool:
        """Whether a service sent it as part of its work, unlike the playbook's requests and routine ones."""
        return not (self.routine or is_clients(self.link))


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
    hides_requests: bool = True
    """False if the bytes cannot be requests of the link's protocol, as after an upgrade to a WebSocket."""


class Refused(_Event, frozen=True):
    """A call to an outside host reached no stand-in. `link` has that host in the callee's place."""

    link: str
    reason: str


class FaultEvent(_Event, frozen=True):
    """`blocked` says that a late request's callee was waiting for the request that it was to overtake."""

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


LabEvent = Sent | Delivered | Answered | Returned | UnreadTraffic | Refused | FaultEvent | ServiceEvent
Event = LabEvent | PhaseBegan | TaskBegan | TaskEnded | Hidden
