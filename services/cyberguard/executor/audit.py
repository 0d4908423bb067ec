"""What the executor tells a reader of its ledger."""

from collections.abc import Iterator

from msgspec import Raw, json
from msgspec.structs import asdict

from cyberguard.clock import Clock
from cyberguard.errors import Conflict
from cyberguard.executor.ledger import Ledger, fold
from cyberguard.pacing import paced
from cyberguard.protocol import (
    Attestation,
    AuditQuery,
    IncidentsQuery,
    Json,
    LedgerEntry,
    LedgerIncidents,
    SnapshotQuery,
    WitnessReset,
    WitnessResetRequest,
)
from cyberguard.store import LogInvalid

_INCIDENTS_PER_REPLY = 500
_PAGE_BYTES = 512 * 1024


class Audit:
    def __init__(self, ledger: Ledger, clock: Clock) -> None:
        self._ledger = ledger
        self._clock = clock

    async def verify(self) -> Json:
        try:
            return {"valid": True, **(await self._ledger.log.audit())._asdict()}
        except LogInvalid as invalid:
            return {"valid": False, "reason": invalid.reason}

    async def snapshot(self, incident_id: str, query: SnapshotQuery) -> Json:
        """The fields of a `Snapshot`. Records that are added while it is read are left out."""
        attestation = self._attest(query)
        await self._ledger.synced()
        through = attestation.length if query.through is None else min(query.through, attestation.length)
        events: dict[int, Raw] = {}
        actions: list[Raw] = []
        size, more = 0, {}
        async for entries in paced(self._histories(incident_id, query, through)):
            encoded = {entry.sequence: Raw(json.encode(entry)) for entry in entries}
            events |= encoded
            actions.append(Raw(json.encode(fold(entries))))
            size += sum(map(len, encoded.values()))
            if query.limit and (len(actions) == query.limit or size >= _PAGE_BYTES):
                more = {"next_after": entries[0].sequence}
                break
        return {"ledger": attestation, "events": map(events.get, sorted(events)), "actions": actions, **more}

    def incidents(self, query: IncidentsQuery) -> LedgerIncidents:
        attestation = self._attest(query)
        listed = self._ledger.log.catalog.since("incident", query.after, _INCIDENTS_PER_REPLY)
        more = len(listed) == _INCIDENTS_PER_REPLY
        return LedgerIncidents(
            attestation,
            [incident.key for incident in listed],
            listed[-1].first if more else attestation.length,
        )

    def reset_witness(self, request: WitnessResetRequest) -> WitnessReset:
        if self._mac_at(request.length) == request.head:
            raise Conflict("nothing_to_reset", "the ledger still holds that record at that position")
        if earlier := self._ledger.witness_reset(request.head):
            return earlier
        reset = WitnessReset(**asdict(request), at=self._clock.now())
        self._ledger.log.append(reset)
        return reset

    def _histories(self, incident_id: str, query: SnapshotQuery, through: int) -> Iterator[list[LedgerEntry]]:
        """The records of each action that the query selects."""
        named = [query.action_id] if query.action_id else None
        for action_id in named or self._ledger.action_ids(incident_id, query.run_id, query.after):
            entries = [entry for entry in self._ledger.entries(action_id) if entry.sequence <= through]
            if not entries or entries[0].sequence <= query.after:
                return
            proposed = entries[0].record
            if proposed.incident_id == incident_id and query.run_id in (None, proposed.run_id):
                yield entries

    def _attest(self, query: AuditQuery) -> Attestation:
        length, head = self._ledger.log.current()
        reset = self._ledger.witness_reset(query.witness_head) if query.witness_head else None
        return Attestation(query.nonce, self._clock.now(), length, head, self._mac_at(query.witness), reset)

    def _mac_at(self, sequence: int) -> str | None:
        return (
            self._ledger.log.read(sequence).mac if 0 < sequence <= self._ledger.log.current().length else None
        )
