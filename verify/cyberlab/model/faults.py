"""Every fault, defined once. The loader, the proxy, the search, the reference and the reports derive from this.

A fault is a few steps that the proxy takes with a request. `drop_response` is `DELIVER`, then `HANG_UP`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

import msgspec
from msgspec import UNSET, Meta, UnsetType

from cyberlab.model.match import Match, Moment
from cyberlab.model.types import Json, Positive, Seconds, StrictStruct, is_clients, is_disk


class Step(Enum):
    DELIVER = auto()
    """Give the callee the request, and keep its reply from the caller."""
    COPY = auto()
    """Give the callee a copy on a connection of its own, and discard the reply."""
    KEEP = auto()
    """Keep the request, to deliver it when the fault is released."""
    WAIT = auto()
    """Wait until the fault is released, or its `seconds` have passed."""
    YIELD = auto()
    """Wait until the request that it is to come `after` has been answered, or else until all is quiet."""
    STALL = auto()
    """Wait until the caller gives up, or `seconds` have passed."""
    CUT = auto()
    """Give the caller the start of the reply that `DELIVER` kept from it."""
    KILL_CALLER = auto()
    KILL_CALLEE = auto()
    POWER_OFF_CALLER = auto()
    POWER_OFF_CALLEE = auto()

    # A fault on a network ends with one of these, which decides what the caller gets.
    FORWARD = auto()
    """Pass the request and its reply as if there were no fault."""
    RETURN = auto()
    """Give the caller the reply that `DELIVER` kept from it."""
    RESPOND = auto()
    """Give the caller a reply that the fault's settings describe."""
    REPLAY = auto()
    """Give the caller the reply to an earlier request."""
    HANG_UP = auto()
    """Close the caller's connection."""
    REFUSE = auto()
    """Refuse it, before anything is sent."""


Steps = tuple[Step, ...]

KILLS = frozenset({Step.KILL_CALLER, Step.KILL_CALLEE, Step.POWER_OFF_CALLER, Step.POWER_OFF_CALLEE})
LATE = (Step.KEEP, Step.HANG_UP)
"""The caller loses its connection, and the callee gets the request when it is released."""


class Traits(Flag):
    """Properties of a protocol or exchange. They decide which faults a real network or server could cause."""

    NONE = 0
    SESSION = auto()
    """The connection has state, so a request can only be delivered on the one that it came by."""
    MULTIPLEXED = auto()
    """Replies come in any order, and either side may need to hear from the other before it goes on."""
    HAS_ERROR = auto()
    """The protocol has a reply that asks the caller to try again."""
    HAS_STATUS = auto()
    """That reply can have any HTTP status, and does not promise that nothing was applied."""
    PUSHED = auto()
    """The exchange is known only by what the callee has already applied and sent."""
    ONE_WAY = auto()
    """No reply comes, so nothing shows when the request has been applied."""
    FROM_A_TASK = auto()
    """An `http` task sent it."""
    CONNECTS = auto()
    """Its caller opened a new connection for it after the link's previous exchange."""
    DISK = auto()
    """It is a crash point: a sync, rename or removal that a service is about to make."""
    CALLER_IS_WATCHED = auto()
    CALLEE_IS_WATCHED = auto()

    @classmethod
    def watching(cls, caller: bool, callee: bool) -> "Traits":
        return (cls.CALLER_IS_WATCHED if caller else cls.NONE) | (cls.CALLEE_IS_WATCHED if callee else cls.NONE)


@dataclass(frozen=True)
class FaultKind:
    name: str
    meaning: str
    steps: Steps | Callable[["Fault"], Steps]
    settings: tuple[str, ...] = ()
    """The keys of `Fault` that it takes, beside those that every fault has."""
    required: tuple[str, ...] = ()
    variants: Mapping[str, Mapping[str, Json]] = field(default_factory=lambda: {"": {}})
    """The settings that exploration tries, each under a label."""
    needs_a_disk: bool = False
    """Whether it happens only to a service with `watch_disk`."""


def _duplicate(fault: "Fault") -> Steps:
    if fault.copy == "late":
        return Step.KEEP, Step.FORWARD
    if fault.reply == "second":
        return Step.COPY, Step.DELIVER, Step.RETURN
    return Step.DELIVER, Step.COPY, Step.RETURN


def _power_loss(fault: "Fault") -> Steps:
    if fault.victim == "caller":
        return Step.DELIVER, Step.POWER_OFF_CALLER, Step.HANG_UP
    if is_disk(fault.link) and fault.victim is UNSET:
        return (Step.POWER_OFF_CALLER,)
    return Step.DELIVER, Step.POWER_OFF_CALLEE, Step.RETURN


_ON_A_DISK = ((Step.KILL_CALLER,), (Step.POWER_OFF_CALLER,))
_REPLY = ("status", "headers", "json", "body")

FAULTS = {
    kind.name: kind
    for kind in (
        FaultKind(
            "drop_request",
            "The callee never sees the request, and the caller's connection closes.",
            (Step.HANG_UP,),
        ),
        FaultKind(
            "drop_response",
            "The callee applies the request, and the caller's connection closes.",
            (Step.DELIVER, Step.HANG_UP),
        ),
        FaultKind(
            "refuse",
            "The next connection, and any that follow at once, are refused, so nothing is sent.",
            (Step.REFUSE,),
        ),
        FaultKind(
            "timeout",
            "The callee applies the request, and the caller hears nothing until it gives up or time is up.",
            (Step.DELIVER, Step.STALL, Step.RETURN),
            settings=("seconds",),
        ),
        FaultKind(
            "cut_response",
            "The callee applies the request, and the caller's connection closes in the middle of the reply.",
            (Step.DELIVER, Step.CUT, Step.HANG_UP),
        ),
        FaultKind(
            "late",
            "The caller's connection closes, and the callee sees the request when it is released.",
            LATE,
            settings=("before",),
        ),
        FaultKind(
            "duplicate",
            "The callee sees the request twice, the copy at once or late. The caller gets one of the replies.",
            _duplicate,
            settings=("copy", "reply", "before"),
            variants={"": {}, "second reply": {"reply": "second"}, "late copy": {"copy": "late"}},
        ),
        FaultKind(
            "respond",
            "The callee never sees the request, and the caller gets a given reply.",
            (Step.RESPOND,),
            settings=_REPLY,
            variants={"": {}, "429": {"status": 429, "headers": {"Retry-After": "1"}}},
        ),
        FaultKind(
            "respond_after",
            "The callee applies the request, and the caller gets a given reply.",
            (Step.DELIVER, Step.RESPOND),
            settings=_REPLY,
            variants={"": {}, "500": {"status": 500}},
        ),
        FaultKind(
            "replay_response",
            "The callee never sees the request, and the caller gets an earlier reply on the link.",
            (Step.REPLAY,),
            settings=("of",),
        ),
        FaultKind(
            "reorder",
            "The caller waits, and the callee sees the request once a concurrent one has been answered.",
            (Step.YIELD, Step.FORWARD),
            settings=("after", "seconds"),
        ),
        FaultKind(
            "delay",
            "The caller waits, and the callee sees the request after a time.",
            (Step.WAIT, Step.FORWARD),
            settings=("seconds",),
            required=("seconds",),
            variants={},
        ),
        FaultKind(
            "hold",
            "The caller waits, and the callee sees the request when it is released.",
            (Step.WAIT, Step.FORWARD),
            variants={},
        ),
        FaultKind(
            "kill_caller_before",
            "The caller gets SIGKILL, and the callee never sees the request.",
            (Step.KILL_CALLER, Step.HANG_UP),
        ),
        FaultKind(
            "kill_caller_after",
            "The callee applies the request, and the caller gets SIGKILL before the reply.",
            (Step.DELIVER, Step.KILL_CALLER, Step.HANG_UP),
        ),
        FaultKind(
            "kill_callee_before",
            "The callee gets SIGKILL before the request arrives, and the caller's connection closes.",
            (Step.KILL_CALLEE, Step.HANG_UP),
        ),
        FaultKind(
            "kill_callee_after",
            "The callee applies the request and gets SIGKILL, and the caller's connection closes.",
            (Step.DELIVER, Step.KILL_CALLEE, Step.HANG_UP),
        ),
        FaultKind(
            "crash",
            "On `SERVICE->disk`: the service gets SIGKILL just before a sync, rename or removal.",
            (Step.KILL_CALLER,),
            needs_a_disk=True,
        ),
        FaultKind(
            "power_loss",
            "A service gets SIGKILL and loses what it has not synced: where `crash` can, or after an exchange.",
            _power_loss,
            settings=("victim",),
            variants={"": {}, "caller": {"victim": "caller"}},
            needs_a_disk=True,
        ),
    )
}

if TYPE_CHECKING:
    FaultName: TypeAlias = str
else:
    FaultName = Literal[tuple(FAULTS)]


class Overtaking(Moment, omit_defaults=True):
    """The request that a late one is released just ahead of."""

    timeout: Seconds = 10
    """Seconds to wait for a callee that is itself waiting for this request. After that it counts as blocked."""


class Rival(Moment, omit_defaults=True):
    """The request that is to be answered first."""

    timeout: Seconds = 10
    """Seconds to wait for its answer. After that, this order counts as impossible."""


class Fault(StrictStruct, omit_defaults=True):
    link: str
    """As `caller->callee`. The playbook itself is `client`."""
    do: FaultName
    """What happens to the request."""
    id: str | None = None
    """A name for `wait` and `release`."""
    match: Match = msgspec.field(default_factory=Match)
    """Which requests count."""
    nth: Positive = 1
    """The first matching request on which it fires."""
    times: Positive | Literal["always"] = 1
    """On how many requests it fires."""
    optional: bool = False
    """Whether the play can pass although it fires fewer `times`, or never."""
    before: Overtaking | UnsetType = UNSET
    """For `late`, and `duplicate` with a late copy: the request that it is released just ahead of."""
    after: Rival | UnsetType = UNSET
    """For `reorder`: the request to wait for. Without it, it waits for a silence of `seconds`."""
    status: Annotated[int, Meta(ge=200, le=599)] | UnsetType = UNSET
    """For `respond` and `respond_after`; 503 by default."""
    headers: dict[str, str] | UnsetType = UNSET
    """For `respond` and `respond_after`. A `Content-Length` that is too large makes a cut-off reply."""
    json: Json = UNSET
    """For `respond` and `respond_after`: the body, as JSON."""
    body: str | UnsetType = UNSET
    """For `respond` and `respond_after`: the body, as text."""
    copy: Literal["now", "late"] | UnsetType = UNSET
    """For `duplicate`: when the copy arrives; `now` by default."""
    reply: Literal["first", "second"] | UnsetType = UNSET
    """For `duplicate`: which reply the caller gets; `first` by default."""
    of: Match | UnsetType = UNSET
    """For `replay_response`: whose reply. By default the latest of this operation, or else path, or method."""
    seconds: Seconds | UnsetType = UNSET
    """For `delay`; for `timeout`, 5 by default; and for `reorder`, 0.5 by default."""
    victim: Literal["callee", "caller"] | UnsetType = UNSET
    """For `power_loss` after an exchange: the `callee` once it has replied, by default, or the `caller`."""

    @property
    def steps(self) -> Steps:
        steps = FAULTS[self.do].steps
        return steps(self) if callable(steps) else steps

    @property
    def describes_a_reply(self) -> bool:
        return any(getattr(self, name) is not UNSET for name in _REPLY)

    @property
    def keeps_waiting(self) -> bool:
        return not {Step.WAIT, Step.YIELD, Step.STALL}.isdisjoint(self.steps)

    @property
    def duration(self) -> float:
        """For how many seconds, at most, it keeps the lab waiting by itself."""
        if Step.YIELD in self.steps:
            return self.after.timeout if self.after else self.seconds or 0.5
        if Step.REFUSE in self.steps:
            return 1.4  # the caller's kernel tries again after a second; see proxy/outage.py
        if Step.STALL in self.steps:  # so that a caller whose own timeout is just as long always gives up first
            return (self.seconds or 5) * 1.2
        return self.seconds or 0

    def can_meet(self, traits: Traits) -> bool:
        steps = self.steps
        if Traits.DISK in traits or steps in _ON_A_DISK:
            return Traits.DISK in traits and steps in _ON_A_DISK
        if FAULTS[self.do].needs_a_disk:
            is_watched = Traits.CALLER_IS_WATCHED if self.victim == "caller" else Traits.CALLEE_IS_WATCHED
            return is_watched in traits and Traits.ONE_WAY not in traits
        if Traits.PUSHED in traits and Step.REFUSE not in steps:
            is_lost = (steps[0], steps[-1]) == (Step.DELIVER, Step.HANG_UP) and Step.CUT not in steps
            return is_lost or steps == (Step.WAIT, Step.FORWARD)
        if Traits.ONE_WAY in traits and Step.DELIVER in steps:
            return False
        if Step.RESPOND in steps:
            needs_a_status = self.describes_a_reply or Step.DELIVER in steps
            return (Traits.HAS_STATUS if needs_a_status else Traits.HAS_ERROR) in traits
        repeats = Step.COPY in steps or Step.REPLAY in steps or steps == (Step.KEEP, Step.FORWARD)
        return not (repeats and Traits.SESSION in traits)

    @property
    def kills_the_playbook(self) -> bool:
        return bool({Step.KILL_CALLER, Step.POWER_OFF_CALLER} & {*self.steps}) and is_clients(self.link)

    def objection(self) -> str | None:
        """Say why it cannot be armed as it is written, if it cannot."""
        if problem := objection(self.do, msgspec.to_builtins(self)):
            return problem
        if self.before and is_disk(self.before.link):
            return "a late request can come before another request, but not before a call to a disk"
        if is_disk(self.link) and self.steps not in _ON_A_DISK:
            return "only `crash`, and `power_loss` without a `victim`, can happen on the link to a disk"
        if self.steps in _ON_A_DISK and not is_disk(self.link):
            return f"{self.do} happens on the link to a disk, which is written `SERVICE->disk`"
        return (
            "the caller on this link is the playbook, which cannot be killed"
            if self.kills_the_playbook
            else None
        )


def objection(do: str, given: Mapping[str, object]) -> str | None:
    """Say why a fault cannot have these settings, whose values may still be templates."""
    for name in given.keys() - FAULTS[do].settings:
        if owners := [kind.name for kind in FAULTS.values() if name in kind.settings]:
            return f"`{name}` is a setting of {' and '.join(owners)}, not of {do}"
    for name in FAULTS[do].required:
        if name not in given:
            return f"{do} needs `{name}`"
    if do == "refuse" and (given.get("match") or given.get("times", 1) != 1):
        return "refuse fires once, before any request can be seen, so it takes no `match` or `times`"
    if "after" in given and "seconds" in given:
        return "give `after` or `seconds`, not both"
    if "json" in given and "body" in given:
        return "give `json` or `body`, not both"
    if given.get("copy") == "late" and given.get("reply") == "second":
        return "the caller cannot get the reply to a copy that comes late"
    if "before" in given and "copy" in FAULTS[do].settings and given.get("copy") != "late":
        return "`before` goes with `copy: late`"
    return None


def needs_watching(service: str) -> str:
    return f"the disk of {service} is not watched; give its entry `watch_disk: true`"
