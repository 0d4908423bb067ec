"""Schedules, and which ones follow from a run. Pure.

A schedule is a series of decisions in the order of the run: to fault an exchange, or to release a late request
before one. A run shows which exchanges come after its last decision, and each allows a further one.
The longer schedule's run is the same up to that exchange, so it gets there. No schedule is planned twice.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cyberlab.explore.naming import Place
from cyberlab.model.faults import FAULTS, Fault, Overtaking, Rival, Step, Steps
from cyberlab.model.selection import selects


class Variant(NamedTuple):
    """A fault with one of the settings that exploration tries."""

    do: str
    label: str

    def __str__(self) -> str:
        return f"{self.do} ({self.label})" if self.label else self.do

    def on(self, link: str, **more: Any) -> Fault:
        settings: dict[str, Any] = {**FAULTS[self.do].variants[self.label], **more}
        return Fault(link, self.do, **settings)

    @property
    def steps(self) -> Steps:
        return self.on("").steps


VARIANTS = [Variant(kind.name, label) for kind in FAULTS.values() for label in kind.variants]
_LIKELIEST = ("drop_response", "drop_request", "kill_caller_after", "reorder", "late")
REORDER = Variant("reorder", "")


class Injection(NamedTuple):
    """One fault of a schedule."""

    place: Place
    variant: Variant
    other: Place | None = None
    """The exchange that a late request is released before, or a reordered one after. By default, none."""
    seconds: float = 0
    """With `other`, how long to wait for a callee that may be blocked. Otherwise the fault's `seconds`."""
    nth_on_link: int = 0
    """For `refuse`, which fires before its request can be matched: the request's number on its link."""

    def __str__(self) -> str:
        relation = "until after" if self.yields else "released before"
        return f"{self.variant} at {self.place}" + (f", {relation} {self.other}" if self.other else "")

    @property
    def yields(self) -> bool:
        return Step.YIELD in self.variant.steps

    @property
    def awaits_release(self) -> bool:
        return self.other is None and Step.KEEP in self.variant.steps

    def fault(self, name: str | None = None, *, optional: bool = False) -> Fault:
        at, other = self.place, self.other
        settings: dict[str, Any] = (
            {"nth": self.nth_on_link} if self.nth_on_link else {"match": at.match, "nth": at.nth}
        )
        if other:
            key, kind = ("after", Rival) if self.yields else ("before", Overtaking)
            settings[key] = kind(other.link, other.match, other.nth, self.seconds)
        elif self.seconds:
            settings["seconds"] = self.seconds
        return self.variant.on(at.link, id=name, optional=optional, **settings)


Schedule = tuple[Injection, ...]


def fault_id(position: int) -> str:
    return f"explored-{position + 1}"


class Opening(NamedTuple):
    """An exchange that came no earlier than a run's last decision, and met no fault."""

    place: Place
    injections: tuple[Injection, ...]
    """The faults that could act on it."""
    pending: tuple[int, ...] = ()
    """The positions in the schedule of the late requests that could be released before it."""
    is_a_services_write: bool = False


class Shard(NamedTuple):
    number: int = 1
    total: int = 1

    def holds(self, fault: object, exchange: object) -> bool:
        """Say whether it takes the schedules that begin with this fault at this exchange, or their names."""
        digest = hashlib.sha256(f"{fault} at {exchange}".encode()).digest()
        return int.from_bytes(digest) % self.total == self.number - 1


class Scope(NamedTuple):
    """What is explored. A link or a fault is in scope if every one of its selections includes it."""

    links: Sequence[Sequence[str]] = ()
    faults: Sequence[Sequence[str]] = ()

    @property
    def variants(self) -> list[Variant]:
        return [variant for variant in VARIANTS if all(selects(each, variant.do) for each in self.faults)]

    def has_link(self, link: str) -> bool:
        return all(selects(each, link) for each in self.links)


def deeper(schedule: Schedule, openings: Sequence[Opening]) -> Iterator[Schedule]:
    """Yield the schedule with one more fault. Those that show bugs most often and plainly come first."""

    def rank(opening: Opening, injection: Injection) -> tuple[bool, int]:
        name = str(injection.variant)
        return not opening.is_a_services_write, (*_LIKELIEST, name).index(name)

    choices = ((opening, injection) for opening in openings for injection in opening.injections)
    for _, injection in sorted(choices, key=lambda choice: rank(*choice)):
        yield (*schedule, injection)


def sooner(schedule: Schedule, openings: Sequence[Opening], timeout: float) -> Iterator[Schedule]:
    """Yield the schedule with one of its late requests released before an exchange, instead of last."""
    for opening in openings:
        for position in opening.pending:
            yield _with(schedule, position, schedule[position]._replace(other=opening.place, seconds=timeout))


def reordered(schedule: Schedule, overtakers: Sequence[Place], timeout: float) -> Iterator[Schedule]:
    """Yield the schedule with its held request released after each overtaker. The run tried the last."""
    for place in overtakers[:-1]:
        yield (*schedule[:-1], schedule[-1]._replace(other=place, seconds=timeout))


def simpler(schedule: Schedule) -> Iterator[Schedule]:
    """Yield the schedule with one fault fewer, and then with one late request released last."""
    if len(schedule) > 1:
        for position in range(len(schedule)):
            yield _with(schedule, position)
    for position, injection in enumerate(schedule):
        if injection.other and not injection.yields:
            yield _with(schedule, position, Injection(injection.place, injection.variant))


def _with(schedule: Schedule, position: int, *instead: Injection) -> Schedule:
    return (*schedule[:position], *instead, *schedule[position + 1 :])
