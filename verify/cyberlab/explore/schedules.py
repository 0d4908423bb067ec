"""Schedules, and which ones follow from a run. Pure.

A schedule is a series of decisions in the order of the run: to fault an exchange, or to release a late request
before one. A run shows which exchanges come after its last decision, and each of them offers further ones.
Up to there the new run is the same, so the new decision is reached; and no series is planned twice.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import UNSET

from cyberlab.explore.naming import Place
from cyberlab.model.faults import FAULTS, Fault, Overtaking, Step, Steps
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


class Injection(NamedTuple):
    place: Place
    variant: Variant
    before: Place | None = None
    """For a late request. Without it, that is released last of all."""
    timeout: float = 0
    """With `before`: how long a callee that may be blocked is given to answer the late request."""

    def __str__(self) -> str:
        return f"{self.variant} at {self.place}" + (f", released before {self.before}" if self.before else "")

    @property
    def awaits_release(self) -> bool:
        return self.before is None and Step.KEEP in self.variant.steps

    def fault(self, name: str | None = None, *, optional: bool = False) -> Fault:
        at, before = self.place, self.before
        overtaking = Overtaking(before.link, before.match, before.nth, self.timeout) if before else UNSET
        return self.variant.on(
            at.link, id=name, match=at.match, nth=at.nth, optional=optional, before=overtaking
        )


Schedule = tuple[Injection, ...]


def fault_id(position: int) -> str:
    return f"explored-{position + 1}"


class Opening(NamedTuple):
    """An exchange that came no earlier than a run's last decision, and met no fault."""

    place: Place
    variants: tuple[Variant, ...]
    """Those that could act on it."""
    pending: tuple[int, ...] = ()
    """The positions in the schedule of the late requests that could be released before it."""


class Shard(NamedTuple):
    number: int = 1
    total: int = 1

    def holds(self, first: Injection) -> bool:
        """A schedule belongs where its first fault does, since only that fault's run can show it."""
        digest = hashlib.sha256(f"{first.variant} at {first.place}".encode()).digest()
        return int.from_bytes(digest) % self.total == self.number - 1


class Scope(NamedTuple):
    """Each is a list of selections, all of which must choose a link or a fault."""

    links: Sequence[Sequence[str]] = ()
    faults: Sequence[Sequence[str]] = ()

    @property
    def variants(self) -> list[Variant]:
        return [variant for variant in VARIANTS if all(selects(each, variant.do) for each in self.faults)]

    def has_link(self, link: str) -> bool:
        return all(selects(each, link) for each in self.links)


def deeper(schedule: Schedule, openings: Sequence[Opening]) -> Iterator[Schedule]:
    """Yield the schedule with one more fault."""
    for opening in openings:
        for variant in opening.variants:
            yield (*schedule, Injection(opening.place, variant))


def sooner(schedule: Schedule, openings: Sequence[Opening], timeout: float) -> Iterator[Schedule]:
    """Yield the schedule with one of its late requests released before an exchange, instead of last."""
    for opening in openings:
        for position in opening.pending:
            yield _with(schedule, position, schedule[position]._replace(before=opening.place, timeout=timeout))


def simpler(schedule: Schedule) -> Iterator[Schedule]:
    """Yield the schedule with one fault fewer, then with one release less particular."""
    if len(schedule) > 1:
        for position in range(len(schedule)):
            yield _with(schedule, position)
    for position, injection in enumerate(schedule):
        if injection.before:
            yield _with(schedule, position, Injection(injection.place, injection.variant))


def _with(schedule: Schedule, position: int, *instead: Injection) -> Schedule:
    return (*schedule[:position], *instead, *schedule[position + 1 :])
