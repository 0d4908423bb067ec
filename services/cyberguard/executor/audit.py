"""What the executor tells a reader of its ledger."""

from msgspec.structs import asdict

from cyberguard.clock import Clock
from cyberguard.errors import Conflict
from cyberguard.executor.ledger import Ledger, fold
from cyberguard.protocol import (
    Attestation,
    AuditQuery,
    IncidentsQuery,
    LedgerIncidents,
    Snapshot,
    SnapshotQuery,
    WitnessReset,
    WitnessResetRequest,
)
from cyberguard.store import LogInvalid

_INCIDENTS_PER_REPLY = 5000


class Audit:
    def __init__(self, ledger: Ledger, clock: Clock) -> None:
        self._ledger = ledger
        self._clock = clock

    def verify(self) -> dict[str, object]:
        try:
            return {"valid": True, **self._ledger.log.validate()._asdict()}
        except LogInvalid as invalid:
            return {"valid": False, "reason": invalid.reason}

    def snapshot(self, incident_id: str, query: SnapshotQuery) -> Snapshot:
        attestation = self._attest(query)
        ids = [query.action_id] if query.action_id else self._ledger.action_ids(incident_id, query.run_id)
        histories = [
            entries
            for entries in map(self._ledger.entries, ids)
            if entries
            and entries[0].record.incident_id == incident_id
            and query.run_id in (None, entries[0].record.run_id)
        ]
        return Snapshot(
            attestation,
            events=sorted((entry for entries in histories for entry in entries), key=lambda e: e.sequence),
            actions=list(filter(None, map(fold, histories))),
        )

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

    def _attest(self, query: AuditQuery) -> Attestation:
        length, head = self._ledger.log.current()
        reset = self._ledger.witness_reset(query.witness_head) if query.witness_head else None
        return Attestation(query.nonce, self._clock.now(), length, head, self._mac_at(query.witness), reset)

    def _mac_at(self, sequence: int) -> str | None:
        return (
            self._ledger.log.read(sequence).mac if 0 < sequence <= self._ledger.log.current().length else None
        )
