"""Schedules, and which ones follow from a run. Pure.

A schedule is a series of decisions in the order of the run: to fault an exchange, or to release a late request
before one. A run shows which exchanges come after its last decision, and each of them offers further ones.
Up to there the new run is the same, so the new decision is reached; and no series is planned twice.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from msgspec import UNSET

from cyberlab.explore.naming import Place
from cyberlab.lab.messages import CLIENT, Fault, FaultKind

MOVES: Mapping[str, tuple[FaultKind, Mapping[str, Any]]] = {
    "drop_request": ("drop_request", {}),
    "drop_response": ("drop_response", {}),
    "late": ("late", {}),
    "duplicate": ("duplicate", {}),
    "duplicate (second reply)": ("duplicate", {"reply": "second"}),
    "duplicate (late copy)": ("duplicate", {"copy": "late"}),
    "respond": ("respond", {}),
    "respond_after": ("respond_after", {}),
    "replay_response": ("replay_response", {}),
    "kill_caller_before": ("kill_caller_before", {}),
    "kill_caller_after": ("kill_caller_after", {}),
    "kill_callee_before": ("kill_callee_before", {}),
    "kill_callee_after": ("kill_callee_after", {}),
}
"""What is tried at each exchange, by name: the fault and its settings."""

EXPLORABLE = list(dict.fromkeys(do for do, _ in MOVES.values()))


class Injection(NamedTuple):
    place: Place
    move: str
    before: Place | None = None
    """For a late request. Without it, that is released last of all."""

    def __str__(self) -> str:
        return f"{self.move} at {self.place}" + (f", released before {self.before}" if self.before else "")

    def fault(self, name: str | None = None, *, optional: bool = False) -> Fault:
        do, settings = MOVES[self.move]
        at, before = self.place.moment, self.before.moment if self.before else UNSET
        return Fault(at.link, do, name, at.match, at.nth, optional=optional, before=before, **settings)


Schedule = tuple[Injection, ...]


class Opening(NamedTuple):
    """An exchange that came no earlier than a run's last decision, and met no fault."""

    place: Place
    can_replay: bool
    pending: tuple[int, ...]
    """The positions in the schedule of the late requests that could be released before it."""


class Shard(NamedTuple):
    number: int = 1
    total: int = 1

    def holds(self, first: Injection) -> bool:
        """A schedule belongs where its first fault does, since only that fault's run can show it."""
        digest = hashlib.sha256(f"{first.move} at {first.place}".encode()).digest()
        return int.from_bytes(digest) % self.total == self.number - 1


class Scope(NamedTuple):
    """Each is a list of narrowings, all of which must admit a link or a fault."""

    links: Sequence[Sequence[str]] = ()
    faults: Sequence[Sequence[str]] = ()

    @property
    def moves(self) -> list[str]:
        return [move for move, (do, _) in MOVES.items() if all(do in wanted for wanted in self.faults)]

    def has_link(self, link: str) -> bool:
        return all(any(fnmatchcase(link, "".join(each.split())) for each in wanted) for wanted in self.links)


def deeper(schedule: Schedule, openings: Sequence[Opening], moves: Sequence[str]) -> Iterator[Schedule]:
    """The schedule with one more fault."""
    for place, can_replay, _ in openings:
        for move in moves:
            kills_playbook = move.startswith("kill_caller") and place.link.startswith(f"{CLIENT}->")
            if not kills_playbook and (can_replay or move != "replay_response"):
                yield (*schedule, Injection(place, move))


def sooner(schedule: Schedule, openings: Sequence[Opening]) -> Iterator[Schedule]:
    """The schedule with one of its late requests released before an exchange, instead of last."""
    for place, _, pending in openings:
        for position in pending:
            yield _with(schedule, position, schedule[position]._replace(before=place))


def simpler(schedule: Schedule) -> Iterator[Schedule]:
    """The schedule with one fault fewer, then with one release less particular."""
    if len(schedule) > 1:
        for position in range(len(schedule)):
            yield _with(schedule, position)
    for position, injection in enumerate(schedule):
        if injection.before:
            yield _with(schedule, position, injection._replace(before=None))


def _with(schedule: Schedule, position: int, *instead: Injection) -> Schedule:
    return (*schedule[:position], *instead, *schedule[position + 1 :])
