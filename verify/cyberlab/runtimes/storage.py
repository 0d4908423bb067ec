"""Reading and damaging a service's stored state, from inside the lab."""

import hashlib
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.types import Json
from cyberlab.rpc.calls import ChangeFile, FileStatus, RunSql, SqlOutcome, SqlValue

MAX_ROWS = 1_000_000
MAX_READ = 16 * 1024 * 1024
SQL_SECONDS = 30


def inside(root: Path, folder: Path, name: str) -> Path:
    """Resolve `name` from a service's folder. The result must lie inside the lab's state."""
    path = (folder / name).resolve()
    if root.resolve() not in path.parents:
        raise CouldNotRun(f"{name} is outside the lab's state")
    return path


def run_sql(call: RunSql, database: Path) -> SqlOutcome:
    """Run the statements as one transaction, and return the rows of the last."""
    if not database.is_file():
        raise CouldNotRun(f"{call.service} has no database {call.db}")
    deadline = time.monotonic() + SQL_SECONDS
    rows: list[sqlite3.Row] = []
    try:
        with closing(sqlite3.connect(database, timeout=5)) as db, db:
            db.row_factory = sqlite3.Row
            db.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            for statement in _statements(call.query):
                rows = db.execute(statement, call.params).fetchmany(MAX_ROWS + 1)
            changed = db.total_changes
    except sqlite3.Error as error:
        return SqlOutcome(None, 0, f"SQLite: {error}")
    check_row_count(len(rows))
    plain = [{name: _plain(value) for name, value in dict(row).items()} for row in rows]
    return SqlOutcome(plain, changed, None)


def check_row_count(rows: int) -> None:
    if rows > MAX_ROWS:
        raise CouldNotRun(f"the query gives more than the limit of {MAX_ROWS} rows")


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for part in script.split(";"):
        statement += f"{part};"
        if sqlite3.complete_statement(statement):
            if statement.strip("; \t\r\n"):
                yield statement
            statement = ""
    if statement:
        yield statement


def _plain(value: SqlValue | bytes) -> Json:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def change_file(call: ChangeFile, path: Path, source: Path | None) -> FileStatus:
    """Bring a file or folder into the wanted state, and describe it as it then is."""
    try:
        if source:
            _copy(source, path)
        elif call.content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(call.content.encode())
        elif call.state == "truncated":
            os.truncate(path, call.size)
        elif call.state == "absent":
            _remove(path)
    except OSError as error:
        raise CouldNotRun(f"{call.path} cannot be {call.state}: {error.strerror or error}") from None
    return _describe(path)


def _copy(source: Path, path: Path) -> None:
    source.stat()
    if source.is_relative_to(path) or path.is_relative_to(source):
        raise OSError("one of `src` and `path` holds the other")
    _remove(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, path, symlinks=True)
    else:
        shutil.copy(source, path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _describe(path: Path) -> FileStatus:
    if path.is_dir():
        return FileStatus(True, files=sorted(entry.name for entry in path.iterdir()))
    if not path.is_file():
        return FileStatus(path.exists())
    with path.open("rb") as file:
        digest, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
    text = path.read_bytes().decode(errors="replace") if size <= MAX_READ else None
    return FileStatus(True, size, digest, text)
