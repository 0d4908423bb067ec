"""What a failed run's history shows of why it failed. Every text in it is masked."""

import re

from msgspec import Struct, field

_LONG_ID = re.compile(r"([0-9a-f]{6})(?:[0-9a-f]{2}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{14,})")


class Change(Struct):
    """A part of a request that was different in its retry. A part that one of the two lacks is `None` there."""

    part: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        return f"{self.part}: {self.before or '(none)'} → {self.after or '(none)'}"


class Retry(Struct):
    """Two exchanges, by their numbers: a request, and the next like it."""

    first: int
    again: int
    changes: list[Change]


class Departure(Struct):
    """Where a run first differs from the runs without faults, apart from the faults themselves."""

    exchange: int
    at_reply: bool
    """Whether that is at the exchange's reply or just after it, and not at its request."""
    text: str


class Explanation(Struct, omit_defaults=True):
    cause: str
    """What went wrong, in words that leave out which fault brought it about."""
    sentence: str
    """What happened in this run."""
    needs: list[str] = field(default_factory=list)
    """Its faults that happen only where something between the services repeats or replays messages."""
    retry: Retry | None = None
    departure: Departure | None = None


def with_short_ids(text: str) -> str:
    """Keep only the first digits of each UUID or digest."""
    return _LONG_ID.sub(r"\1…", text)
