"""A chained log in SQLite, such as the executor's ledger.

1. An append or commit is on disk, records first and then the anchor, before it returns.
2. No record is returned without a check of its MAC.
3. The whole chain is checked at start, on request, and whenever another process has touched its files.
   While it is invalid, nothing is read from it or added to it.
4. One process owns the folder.
"""

import asyncio
import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from cyberguard import chain
from cyberguard.errors import Unavailable
from cyberguard.pacing import paced
from cyberguard.store import anchor, table
from cyberguard.store.catalog import Catalog, IndexEntry

Record = TypeVar("Record")
Kind = TypeVar("Kind")


class FolderInUse(Exception):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"another process already serves the data folder {folder}")


class LogInvalid(Unavailable):
    def __init__(self, name: str, violation: str) -> None:
        super().__init__(f"{name}_invalid", f"the {name} is invalid: {violation}")


class Stored(NamedTuple, Generic[Record]):
    sequence: int
    mac: str
    record: Record


class ChainedLog(Generic[Record]):
    def __init__(
        self,
        folder: Path,
        name: str,
        key: chain.Key,
        record_type: Any,
        index_entry: Callable[[Record], IndexEntry],
    ) -> None:
        self._name = name
        self._key = key
        self._decode: Callable[[bytes], Record] = msgspec.json.Decoder(record_type).decode
        self._index_entry = index_entry
        self._database = folder / f"{name}.db"
        self._anchor = folder / f"{name}.head"
        self._watched = (str(self._database), f"{self._database}-wal", str(self._anchor))
        self._folder = _lock(folder)
        self._catalog = Catalog()
        self._position = chain.GENESIS
        self._inherited = 0
        self._staged: chain.Position | None = None
        self._db: sqlite3.Connection | None = None
        self._checked: object = None
        self._violation: str | None = None
        self._auditing = asyncio.Lock()
        self._create_if_new()
        with suppress(LogInvalid):
            self.validate()

    def current(self) -> chain.Position:
        """Where the chain ends, after checking all of it again if another process has touched it."""
        if self._checked is None or self._checked != self._fingerprint():
            return self.validate()
        if self._violation:
            raise LogInvalid(self._name, self._violation)
        end = self._staged or self._position
        return end if self._catalog.length == end.length else self.validate()

    @property
    def catalog(self) -> Catalog:
        self.current()
        return self._catalog

    @property
    def inherited(self) -> int:
        """The number of the last record that this process found in the log, and did not add itself."""
        self.current()
        return self._inherited

    def validate(self) -> chain.Position:
        """Check the whole chain on a fresh connection, which cannot be answered from a cache."""
        if self._staged and self._checked == self._fingerprint():
            self.commit()
        self._drop_staged()
        with self._guarded():
            self._reconnect()
            self._checked = self._fingerprint()
            anchored = self._key.unseal(anchor.read(self._anchor))
            with self._connection as db:
                db.execute("BEGIN")
                *_, position = self._check(db, (anchored, self._position))
                for page in table.pages(db, after=self._catalog.length):
                    self._catalog.add(self._index_entry(self._decode(body)) for _, _, body in page)
            if position != anchored:  # the last process died between a commit and its anchor
                table.sync_inherited(self._database)
                anchor.write(self._anchor, self._key.anchor(position))
            if position != self._position:  # at the start, or after a restore of a longer copy
                self._inherited = position.length
            self._position, self._violation = position, None
        return position

    async def audit(self) -> chain.Position:
        """Check the whole chain as `validate` does, but let the log be read and added to meanwhile."""
        async with self._auditing:
            with suppress(LogInvalid):
                self.current()
            checked, position = self._checked, chain.GENESIS
            try:
                known = (self._key.unseal(anchor.read(self._anchor)), self._position)
                with closing(table.connect(self._database)) as db:
                    async for reached in paced(self._check(db, known)):
                        position = reached
            except (OSError, chain.ChainViolation, sqlite3.DatabaseError):
                if self._checked is checked:  # otherwise the files have changed, and were checked again
                    with self._guarded():
                        raise
                return self.current()
            if self._violation:  # it may have been repaired in a way that SQLite does not report
                return self.validate()
            self.current()
            return position

    def append(self, *records: Record) -> list[Stored[Record]]:
        """Add the records, all or none."""
        stored = self.stage(*records)
        self.commit()
        return stored

    def stage(self, *records: Record) -> list[Stored[Record]]:
        """Add records that this process can read at once, but that nobody may rely on before `commit`."""
        length, head = self.current()
        rows = []
        for length, record in enumerate(records, start=length + 1):  # noqa: B020
            body = chain.canonical(msgspec.to_builtins(record))
            head = self._key.link(length, head, body)
            rows.append((length, head, body))
        with self._guarded():
            if not self._connection.in_transaction:
                self._connection.execute("BEGIN IMMEDIATE")
                if self._checked != self._fingerprint():
                    raise sqlite3.OperationalError("another process is changing it")
            table.insert(self._connection, rows)
            self._staged = chain.Position(length, head)
            self._catalog.add(map(self._index_entry, records))
        return [Stored(row[0], row[1], record) for row, record in zip(rows, records, strict=True)]

    def commit(self) -> None:
        """Put what is staged on disk, with one sync for all of it. If this raises, it may all be gone."""
        if staged := self._staged:
            with self._guarded():
                self._connection.commit()
                self._position, self._staged = staged, None
                anchor.write(self._anchor, self._key.anchor(staged))
            self.current()  # a file that was replaced just now would have taken the commit with it

    def holds(self, position: chain.Position) -> bool:
        """Whether the chain on disk passes through this position."""
        if position.length >= self._position.length:
            return position == self._position
        return position.length == 0 or self.read(position.length).mac == position.head

    def find(self, tag: str) -> list[Stored[Record]]:
        return [self.read(sequence) for sequence in self.catalog.tagged(tag)]

    def scan(self, tag: str, after: int = 0) -> Iterator[Stored[Record]]:
        """The records with this tag, each read when it is reached. It ends only once there is no newer one."""
        while (following := self.catalog.following(tag, after)) is not None:
            yield self.read(after := following)

    def latest(self, tag: str, before: int | None = None) -> Stored[Record] | None:
        sequence = self.catalog.latest(tag, before)
        return None if sequence is None else self.read(sequence)

    def last(self, tag: str, kind: type[Kind]) -> Kind | None:
        """The newest record with this tag, if it is of this kind."""
        stored = self.latest(tag)
        return stored.record if stored and isinstance(stored.record, kind) else None

    def read(self, sequence: int) -> Stored[Record]:
        """Read a record whose number the catalog or `current` has just given."""
        with self._guarded():
            return self._read(self._connection, sequence)

    def read_back(self, sequence: int) -> Stored[Record]:
        """Read a record on a connection of its own, which sees only what the next process would."""
        with self._guarded(), closing(table.connect(self._database)) as db:
            return self._read(db, sequence)

    def history(self) -> Iterator[bytes]:
        """Every record as it is stored, valid or not, for a reader who will check them with the key."""
        with suppress(LogInvalid):
            self.current()
            self.commit()
        try:
            sealed = anchor.read(self._anchor)
        except chain.ChainViolation:
            sealed = chain.Anchor(chain.GENESIS, "")
        with self._guarded():
            reader = table.connect(self._database)
            pages = table.pages(reader)

        def stream() -> Iterator[bytes]:
            with closing(reader):
                yield from chain.write_history(sealed, (entry for page in pages for entry in page))

        return stream()

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._catalog.close()
        os.close(self._folder)

    def _check(self, db: sqlite3.Connection, known: Sequence[chain.Position]) -> Iterator[chain.Position]:
        """Check the chain page by page, and give the position after each. The last is where it ends."""
        table.check_schema(db)
        position = chain.GENESIS
        for page in table.pages(db):
            within = [each for each in known if each.length <= position.length + len(page)]
            yield (position := chain.verify(self._key, page, within, position))
        yield chain.verify(self._key, (), known, position)

    def _read(self, db: sqlite3.Connection, sequence: int) -> Stored[Record]:
        previous, mac, body = table.link(db, sequence)
        if not chain.same(self._key.link(sequence, previous, body), mac):
            raise chain.RecordAltered(sequence)
        return Stored(sequence, mac, self._decode(body))

    def _create_if_new(self) -> None:
        """The anchor comes first, so a crash during creation leaves a log that is still known to be empty."""
        empty = self._key.anchor(chain.GENESIS)
        if not self._database.exists() and not (self._anchor.exists() and self._anchor.stat().st_size):
            anchor.write(self._anchor, empty)
        with suppress(chain.ChainViolation):
            if anchor.read(self._anchor) == empty:
                self._database.touch(mode=0o600)
                self._reconnect()
                table.create_if_missing(self._connection)
                os.fsync(self._folder)

    def _reconnect(self) -> None:
        self._checked = None
        if self._db:
            self._db.close()
            self._db = None
        self._db = table.connect(self._database)
        self._db.executescript(table.SYNC_FULLY)

    @property
    def _connection(self) -> sqlite3.Connection:
        assert self._db, "the log is used before it was validated"
        return self._db

    def _fingerprint(self) -> object:
        """A value that changes when another process commits, or replaces or removes one of the files."""
        try:
            version = self._connection.execute("PRAGMA data_version").fetchone()
            return version, [os.stat(path).st_ino for path in self._watched]  # noqa: PTH116
        except (OSError, sqlite3.Error):
            return object()

    def _drop_staged(self) -> None:
        if self._db:
            with suppress(sqlite3.Error):
                self._db.rollback()
        if self._staged:
            self._staged = self._checked = None
            self._catalog.clear()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Tell a temporary failure, such as a full disk, from damage."""
        try:
            yield
        except (OSError, sqlite3.OperationalError, Unavailable) as error:
            self._drop_staged()
            self._checked = None
            raise Unavailable("storage_failed", f"the {self._name} cannot be used: {error}") from error
        except (chain.ChainViolation, sqlite3.DatabaseError, msgspec.DecodeError) as violation:
            self._drop_staged()
            self._violation = str(violation)
            raise LogInvalid(self._name, self._violation) from violation


def _lock(folder: Path) -> int:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise FolderInUse(folder) from None
    return descriptor
