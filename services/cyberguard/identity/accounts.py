"""Accounts and receipts in one SQLite database. A change and its receipt are one transaction."""

import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from cyberguard.errors import Conflict, Unavailable
from cyberguard.protocol import CONTROL_ACCOUNT, AccountChange, Receipt
from cyberguard.store import SYNC_FULLY, sync_inherited

FORMAT_VERSION = 1

_SCHEMA = (
    "CREATE TABLE environment (id TEXT NOT NULL)",
    "CREATE TABLE accounts (name TEXT PRIMARY KEY, disabled INTEGER NOT NULL DEFAULT 0, action_id, run_id)",
    "CREATE TABLE operations (id TEXT PRIMARY KEY, outcome TEXT NOT NULL, receipt TEXT NOT NULL)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Account(NamedTuple):
    disabled: bool
    action_id: str | None
    run_id: str | None


def reason_to_refuse(change: AccountChange, account: Account | None, environment_id: str) -> str | None:
    """Why the change may not be made, if it may not."""
    if change.environment_id != environment_id:
        return "the request is for another environment"
    if change.account == CONTROL_ACCOUNT:
        return "no action may touch the control account"
    if account is None:
        return "there is no such account"
    if change.operation == "disable":
        return "the account is already disabled" if account.disabled else None
    if not account.disabled:
        return "the account is not disabled"
    if (account.action_id, account.run_id) != (change.action_id, change.run_id):
        return "the account was disabled by another action or run"
    return None


class Accounts:
    def __init__(self, path: Path, names: Iterable[str]) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        sync_inherited(path)
        self._db = sqlite3.connect(path, isolation_level=None, timeout=1)
        self._db.executescript(f"{SYNC_FULLY}; PRAGMA journal_mode = WAL")
        with self._transaction():
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version == 0:
                for statement in _SCHEMA:
                    self._db.execute(statement)
                self._db.execute("INSERT INTO environment VALUES (?)", (f"env-{uuid.uuid4().hex}",))
            elif version != FORMAT_VERSION:
                raise sqlite3.DatabaseError(f"{path} has format version {version}, unknown to this release")
            self._db.executemany("INSERT OR IGNORE INTO accounts (name) VALUES (?)", zip(names))
            self.environment_id: str = self._db.execute("SELECT id FROM environment").fetchone()[0]

    def account(self, name: str) -> Account | None:
        query = "SELECT disabled, action_id, run_id FROM accounts WHERE name = ?"
        row = self._db.execute(query, (name,)).fetchone()
        return Account(*row) if row else None

    def receipt(self, operation_id: str) -> Receipt | None:
        row = self._db.execute("SELECT receipt FROM operations WHERE id = ?", (operation_id,)).fetchone()
        return msgspec.json.decode(row[0], type=Receipt) if row else None

    def change(self, operation_id: str, change: AccountChange, now: datetime) -> Receipt:
        """Apply or refuse the change. That is final: a late copy gets the same receipt."""
        with self._transaction():
            if earlier := self.receipt(operation_id):
                if earlier.request not in (None, change):
                    raise Conflict("operation_conflict", "this operation ID was used with other content")
                return earlier
            if reason := reason_to_refuse(change, self.account(change.account), self.environment_id):
                return self._record(operation_id, "refused", change, reason, now)
            disable = change.operation == "disable"
            state = Account(True, change.action_id, change.run_id) if disable else Account(False, None, None)
            self._db.execute(
                "UPDATE accounts SET disabled = ?, action_id = ?, run_id = ? WHERE name = ?",
                (*state, change.account),
            )
            return self._record(operation_id, "applied", change, None, now)

    def fence(self, operation_id: str, environment_id: str, now: datetime) -> Receipt:
        """Return the operation's receipt, or make sure that it never applies."""
        if environment_id != self.environment_id:
            raise Conflict("other_environment", "the fence is for another environment")
        with self._transaction():
            return self.receipt(operation_id) or self._record(
                operation_id, "fenced", None, "the operation was fenced before it arrived", now
            )

    def _record(
        self,
        operation_id: str,
        outcome: Literal["applied", "refused", "fenced"],
        request: AccountChange | None,
        reason: str | None,
        now: datetime,
    ) -> Receipt:
        receipt = Receipt(operation_id, self.environment_id, outcome, request, reason, now)
        row = (operation_id, outcome, msgspec.json.encode(receipt).decode())
        self._db.execute("INSERT INTO operations VALUES (?, ?, ?)", row)
        return receipt

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield
        except sqlite3.OperationalError as error:
            raise Unavailable("storage_failed", f"the accounts cannot be written: {error}") from error
