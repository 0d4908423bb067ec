"""The bridge's log: what it has received, and how far it has forwarded."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from cyberguard import chain
from cyberguard.alerts import MAX_INTAKE, Occurrence
from cyberguard.bridge.webhook import lacks_start
from cyberguard.protocol import Message
from cyberguard.store import ChainedLog, IndexEntry

_BATCH = 500


class Received(Message, tag="received"):
    occurrence: Occurrence
    has_fired: bool
    """An occurrence is not forwarded until it has fired."""

    @property
    def can_pair(self) -> bool:
        """Whether an alert with another start time may belong to this occurrence."""
        return self.has_fired or lacks_start(self.occurrence)

    def index_entry(self) -> IndexEntry:
        tags = [f"occurrence {self.occurrence.incident_id}"]
        if self.can_pair:
            tags.append(f"fingerprint {self.occurrence.fingerprint}")
        return IndexEntry([*tags, "due"] if self.has_fired else tags)


class SetAside(Message, tag="set_aside"):
    occurrence: Occurrence
    error: str
    reason: str

    def index_entry(self) -> IndexEntry:
        return IndexEntry(["set_aside"])


class Checkpoint(Message, tag="checkpoint"):
    through: int

    def index_entry(self) -> IndexEntry:
        return IndexEntry(["checkpoint"])


class Truncation(Message, tag="truncation"):
    """A webhook whose sender left alerts out."""

    at: datetime
    alerts: int
    total: int
    """How many alerts all webhooks so far have left out."""

    def index_entry(self) -> IndexEntry:
        return IndexEntry(["truncation"])


Record = Received | SetAside | Checkpoint | Truncation


class Batch(NamedTuple):
    occurrences: list[Occurrence]
    through: int


class SetAsidePage(Message):
    set_aside: list[SetAside]
    next_before: int | None


class Spool:
    def __init__(self, folder: Path, key: chain.Key) -> None:
        self._log: ChainedLog[Record] = ChainedLog(
            folder, "spool", key, Record, lambda each: each.index_entry()
        )

    def known(self, incident_id: str) -> Received | None:
        return self._log.last(f"occurrence {incident_id}", Received)

    def with_fingerprint(self, fingerprint: str) -> Iterator[Received]:
        """A fingerprint's records that can pair, newest first."""
        before = None
        while stored := self._log.latest(f"fingerprint {fingerprint}", before):
            assert isinstance(stored.record, Received)
            yield stored.record
            before = stored.sequence

    def last_truncation(self) -> Truncation | None:
        return self._log.last("truncation", Truncation)

    def add(self, records: Sequence[Received | Truncation]) -> None:
        if records:
            self._log.append(*records)

    def last_due(self) -> int:
        return self._log.catalog.latest("due") or 0

    def last_forwarded(self) -> int:
        checkpoint = self._log.last("checkpoint", Checkpoint)
        return checkpoint.through if checkpoint else 0

    def next_batch(self) -> Batch:
        """The occurrences after the checkpoint, as many as one request to the gateway can hold."""
        occurrences: list[Occurrence] = []
        through, last, size = self.last_forwarded(), self.last_due(), 0
        while through < last and len(occurrences) < _BATCH and size < MAX_INTAKE // 2:
            through += 1
            record = self._log.read(through).record
            if isinstance(record, Received) and record.has_fired:
                occurrences.append(record.occurrence)
                size += len(msgspec.json.encode(record))
        return Batch(occurrences, through)

    def checkpoint(self, batch: Batch, set_aside: Sequence[SetAside]) -> None:
        self._log.append(*set_aside, Checkpoint(batch.through))

    def set_aside(self, before: int | None, limit: int) -> SetAsidePage:
        """One page of what the gateway refused permanently, newest first."""
        found: list[SetAside] = []
        while len(found) < limit and (stored := self._log.latest("set_aside", before)):
            assert isinstance(stored.record, SetAside)
            found.append(stored.record)
            before = stored.sequence
        return SetAsidePage(found, before if len(found) == limit else None)
