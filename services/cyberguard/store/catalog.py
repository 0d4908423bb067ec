"""Finds the records of a chained log without reading all of it.

An index stored beside the records would be unauthenticated: whoever edited it could hide a record and so
revive what came before. This one is rebuilt from checked records at each start, in a temporary database that
has no name for another process to open, and that spills to disk so memory use does not grow.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from cyberguard.errors import Unavailable

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -2000;
CREATE TABLE tags (tag TEXT, sequence INTEGER, PRIMARY KEY (tag, sequence)) WITHOUT ROWID;
CREATE TABLE subjects (kind TEXT, key TEXT, state TEXT, first INTEGER, PRIMARY KEY (kind, key)) WITHOUT ROWID;
CREATE INDEX by_age ON subjects (kind, first);
CREATE INDEX by_state ON subjects (kind, state, first);
BEGIN;
"""
_END = 2**63 - 1


class Subject(NamedTuple):
    """Something that records are about, such as an action, and the state that a record leaves it in."""

    kind: str
    key: str
    state: str = ""


class IndexEntry(NamedTuple):
    """The tags and subjects under which one record is indexed."""

    tags: Sequence[str] = ()
    subjects: Sequence[Subject] = ()


class Listed(NamedTuple):
    key: str
    first: int
    """The sequence number of the subject's first record: a cursor that never moves."""


class Catalog:
    """A log's index. A failure empties it, as `length` shows: with no journal, it cannot undo half a write."""

    def __init__(self) -> None:
        self._open()

    def add(self, entries: Iterable[IndexEntry]) -> None:
        """Index the next records of the log."""
        numbered = list(enumerate(entries, start=self.length + 1))
        with self._guarded():
            self._db.executemany(
                "INSERT OR IGNORE INTO tags VALUES (?, ?)",
                [(tag, sequence) for sequence, index_entry in numbered for tag in index_entry.tags],
            )
            self._db.executemany(
                "INSERT INTO subjects VALUES (?, ?, ?, ?)"
                " ON CONFLICT DO UPDATE SET state = excluded.state WHERE state != excluded.state",
                [
                    (*subject, sequence)
                    for sequence, index_entry in numbered
                    for subject in index_entry.subjects
                ],
            )
        self.length += len(numbered)

    def tagged(self, tag: str) -> list[int]:
        rows = self._select("SELECT sequence FROM tags WHERE tag = ? ORDER BY sequence", tag)
        return [sequence for (sequence,) in rows]

    def latest(self, tag: str, before: int | None = None) -> int | None:
        query = "SELECT max(sequence) FROM tags WHERE tag = ? AND sequence < ?"
        latest: int | None = self._select(query, tag, before or _END)[0][0]
        return latest

    def following(self, tag: str, after: int) -> int | None:
        query = "SELECT min(sequence) FROM tags WHERE tag = ? AND sequence > ?"
        following: int | None = self._select(query, tag, after)[0][0]
        return following

    def starting_with(self, kind: str, prefix: str, limit: int) -> list[str]:
        """The keys of subjects that begin with an ASCII prefix, in order."""
        query = "SELECT key FROM subjects WHERE kind = ? AND key >= ? AND key < ? ORDER BY key LIMIT ?"
        return [key for (key,) in self._select(query, kind, prefix, prefix + "\x7f", limit)]

    def knows(self, kind: str, key: str) -> bool:
        return bool(self._select("SELECT 1 FROM subjects WHERE kind = ? AND key = ?", kind, key))

    def newest(
        self, kind: str, *, state: str | None = None, before: int | None = None, limit: int = -1
    ) -> list[Listed]:
        """Subjects, newest first."""
        narrowed = "" if state is None else "AND state = ?2"
        query = (
            f"SELECT key, first FROM subjects WHERE kind = ?1 {narrowed} AND first < ?3"
            " ORDER BY first DESC LIMIT ?4"
        )
        return list(map(Listed._make, self._select(query, kind, state, before or _END, limit)))

    def since(self, kind: str, after: int, limit: int) -> list[Listed]:
        """The subjects that appeared after a record, oldest first."""
        query = "SELECT key, first FROM subjects WHERE kind = ? AND first > ? ORDER BY first LIMIT ?"
        return list(map(Listed._make, self._select(query, kind, after, limit)))

    def clear(self) -> None:
        self.close()
        self._open()

    def close(self) -> None:
        self._db.close()

    def _open(self) -> None:
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript(_SCHEMA)
        self.length = 0

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._guarded():  # even reading writes, to make room in the cache
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            self.clear()
            reason = f"the index in the temporary folder cannot be used: {error}"
            raise Unavailable("storage_failed", reason) from error
