"""Actions, as folded from the records of the chained log."""

import asyncio
from collections.abc import Iterable, Iterator
from pathlib import Path

from cyberguard import chain
from cyberguard.errors import Conflict, NotFound, Unavailable
from cyberguard.executor import lifecycle
from cyberguard.protocol import Action, Event, LedgerEntry, Status, WitnessReset
from cyberguard.store import ChainedLog, IndexEntry, Stored, Subject

Record = Event | WitnessReset

# About as many turns of the event loop as take a request from its socket to its handler.
_LOOP_TURNS_BEFORE_COMMIT = 6


def _index_entry(record: Record) -> IndexEntry:
    if isinstance(record, WitnessReset):
        return IndexEntry([f"reset {record.head}"])
    tags = [f"action {record.action_id}"]
    subjects = [Subject("action", record.action_id, record.status)]
    if proposal := record.proposal:
        tags += [
            f"key {proposal.idempotency_key}",
            f"incident {record.incident_id}",
            f"run {record.incident_id} {record.run_id or ''}",
        ]
        subjects.append(Subject("incident", record.incident_id))
    if record.operation:
        tags.append(f"target {record.operation.target}")
    return IndexEntry(tags, subjects)


class Ledger:
    def __init__(self, folder: Path, key: chain.Key) -> None:
        self.log: ChainedLog[Record] = ChainedLog(folder, "ledger", key, Record, _index_entry)
        self._batch: asyncio.Task[Unavailable | None] | None = None
        self._staged = chain.GENESIS

    def entries(self, action_id: str) -> list[LedgerEntry]:
        return [LedgerEntry(*stored) for stored in self._events(self.log.find(f"action {action_id}"))]

    def action(self, action_id: str) -> Action:
        if action := fold(self.entries(action_id)):
            return action
        raise NotFound("unknown_action", f"there is no action {action_id}")

    def record(self, seen: Action | None, event: Event) -> Action:
        """Compare and set: add the event only if its action is still exactly as it was seen.

        The events of requests that arrive together go to disk together. See `synced`.
        """
        newest = self.log.latest(f"action {event.action_id}")
        if (newest and newest.mac) != (seen and seen.head):
            raise Conflict("action_changed", "the action changed while this request was decided")
        (stored,) = self.log.stage(event)
        self._staged = chain.Position(stored.sequence, stored.mac)
        self._batch = self._batch or asyncio.create_task(self._commit())
        return lifecycle.advance(seen, event, stored.mac)

    async def synced(self) -> None:
        """Wait until all that was just read or recorded is on disk. No reply or write may leave before."""
        if self._batch:
            relied_on = self._staged
            if failure := await asyncio.shield(self._batch):
                raise failure
            if not self.log.holds(relied_on):
                raise Unavailable("storage_failed", "the ledger could not keep this request's record")

    def by_key(self, idempotency_key: str) -> Action | None:
        return next(self._actions(f"key {idempotency_key}"), None)

    def dispatched_on(self, target: str) -> Iterator[Action]:
        """The action of each attempt on a target, newest first. Only the first can still hold the target."""
        return self._actions(f"target {target}")

    def action_ids(self, incident_id: str, run_id: str | None, after: int) -> Iterator[str]:
        """The actions of an incident or run that were proposed after a record, oldest first."""
        tag = f"run {incident_id} {run_id}" if run_id else f"incident {incident_id}"
        return (stored.record.action_id for stored in self._events(self.log.scan(tag, after)))

    def in_status(self, status: Status) -> Iterator[Action]:
        return (self.action(listed.key) for listed in self.log.catalog.newest("action", state=status))

    def witness_reset(self, head: str) -> WitnessReset | None:
        return self.log.last(f"reset {head}", WitnessReset)

    def is_inherited(self, action: Action) -> bool:
        """Whether another process may have written the action's newest record."""
        return (self.log.catalog.latest(f"action {action.action_id}") or 0) <= self.log.inherited

    async def _commit(self) -> Unavailable | None:
        for _ in range(_LOOP_TURNS_BEFORE_COMMIT):
            await asyncio.sleep(0)
        self._batch = None
        try:
            self.log.commit()
        except Unavailable as failure:
            return failure
        return None

    def _actions(self, tag: str) -> Iterator[Action]:
        before = None
        while (stored := self.log.latest(tag, before)) and isinstance(stored.record, Event):
            yield self.action(stored.record.action_id)
            before = stored.sequence

    @staticmethod
    def _events(found: Iterable[Stored[Record]]) -> Iterator[Stored[Event]]:
        return (Stored(sequence, mac, record) for sequence, mac, record in found if isinstance(record, Event))


def fold(entries: Iterable[LedgerEntry]) -> Action | None:
    action = None
    for entry in entries:
        action = lifecycle.advance(action, entry.record, entry.mac)
    return action
