"""The SQLite table that holds a chained log's records. Nothing here checks a MAC."""

import math
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from cyberguard import chain
from cyberguard.store.anchor import flush_drive

FORMAT_VERSION = 1

SYNC_FULLY = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
"""Without `fullfsync`, a commit on macOS may still be in the drive's cache. Elsewhere it changes nothing."""

_TABLE = "CREATE TABLE records (sequence INTEGER PRIMARY KEY, mac TEXT NOT NULL, body TEXT NOT NULL)"
_PAGE = """
    SELECT sequence, CAST(mac AS TEXT), CAST(body AS BLOB) FROM records
    WHERE sequence > ? AND sequence <= ? ORDER BY sequence LIMIT 250
"""
_LINK = """
    SELECT coalesce((SELECT CAST(mac AS TEXT) FROM records WHERE sequence = ?1 - 1), ?2),
        CAST(mac AS TEXT), CAST(body AS BLOB)
    FROM records WHERE sequence = ?1
"""


def connect(path: Path) -> sqlite3.Connection:
    if not path.exists():
        raise chain.Malformed(f"{path.name} is missing")
    db = sqlite3.connect(path, isolation_level=None, timeout=1)
    db.text_factory = partial(str, errors="replace")  # a MAC that is not even text is damage like any other
    return db


def sync_inherited(path: Path) -> None:
    """Put on disk a commit that another process wrote and died before it could sync.

    SQLite reads such a commit from the page cache as if it were safe, and a power loss would take it back.
    """
    for each in (f"{path}-wal", path.parent):
        with suppress(FileNotFoundError):
            descriptor = os.open(each, os.O_RDONLY)
            try:
                os.fsync(descriptor)
                flush_drive(descriptor)
            finally:
                os.close(descriptor)


def create_if_missing(db: sqlite3.Connection) -> None:
    if not db.execute("SELECT 1 FROM sqlite_schema").fetchone():
        db.executescript(
            f"PRAGMA journal_mode = WAL; BEGIN; {_TABLE}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
        )


def check_schema(db: sqlite3.Connection) -> None:
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
        raise chain.Malformed(f"the database has format version {version}, unknown to this release")
    if db.execute("SELECT sql FROM sqlite_schema").fetchall() != [(_TABLE,)]:
        raise chain.Malformed("the database's schema was changed; a trigger could discard a record")


def insert(db: sqlite3.Connection, rows: Iterable[chain.Entry]) -> None:
    db.executemany("INSERT INTO records VALUES (?, ?, CAST(? AS TEXT))", rows)


def pages(db: sqlite3.Connection, after: float = -math.inf) -> Iterator[list[chain.Entry]]:
    """The records up to the one that is last now. No lock is held between pages, however slow the reader."""
    (last,) = db.execute("SELECT max(sequence) FROM records").fetchone()

    def read(after: float) -> Iterator[list[chain.Entry]]:
        while page := db.execute(_PAGE, (after, last)).fetchall():
            yield page
            after = page[-1][0]

    return read(after)


def link(db: sqlite3.Connection, sequence: int) -> tuple[str, str, bytes]:
    """The MAC before a record, its own MAC and its bytes."""
    row: tuple[str, str, bytes] | None = db.execute(_LINK, (sequence, chain.GENESIS.head)).fetchone()
    if row is None:
        raise chain.RecordAltered(sequence)
    return row
