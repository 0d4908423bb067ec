"""Everything known about an incident or one of its runs, from the ledger and the gateway's own log."""

from collections import defaultdict
from datetime import datetime
from typing import Literal

from msgspec import field
from msgspec.structs import asdict

from cyberguard.errors import Unavailable
from cyberguard.gateway import evidence
from cyberguard.gateway.evidence import Standing
from cyberguard.gateway.records import Alert, Conclusion, Evidence, Log, alert_of, conclusions_of
from cyberguard.gateway.witness import AuditTrouble, Witness
from cyberguard.protocol import Action, LedgerEntry, Message
from cyberguard.store import LogInvalid, Stored


class AuditState(Message, omit_defaults=True):
    status: Literal["valid", "invalid", "unavailable"]
    reason: str | None = None
    validated_at: datetime | None = None
    length: int | None = None
    head: str | None = None


class EvidenceState(Message, omit_defaults=True):
    status: Literal["valid", "invalid"]
    reason: str | None = None


class JudgedAction(Action, kw_only=True):
    """The executor's action, with the gateway's finding in place of the executor's `pending`."""

    verification_status: str  # type: ignore[assignment]
    verification: Standing

    @property
    def judged_at(self) -> datetime:
        return self.verification.observed_at or self.updated_at


class Dossier(Message, omit_defaults=True):
    audit: AuditState
    evidence_chain: EvidenceState
    evidence: list[Evidence]
    events: list[LedgerEntry]
    actions: list[JudgedAction]
    alert: Alert | None = None
    """It belongs to the whole incident, so a run has none."""
    conclusions: list[Conclusion] = field(default_factory=list)
    """So do these."""

    @property
    def remedies(self) -> list[JudgedAction]:
        """The actions that can end the incident. Only a real rollback of its Deployment answers an alert."""
        if self.alert is None:
            return self.actions
        wanted = ("kubernetes", self.alert.target)
        return [
            each for each in self.actions if (each.proposal.binding.backend, each.proposal.target) == wanted
        ]

    @property
    def known_empty(self) -> bool:
        trusted = self.audit.status == self.evidence_chain.status == "valid"
        return trusted and not self.evidence and not self.events


async def gather(witness: Witness, log: Log, incident_id: str, run_id: str | None = None) -> Dossier:
    """It reads records and never probes. What cannot be trusted is left out, and the dossier says why."""
    events: list[LedgerEntry] = []
    actions: list[Action] = []
    try:
        snapshot = await witness.snapshot(incident_id, run_id=run_id)
        ledger, events, actions = snapshot.ledger, snapshot.events, snapshot.actions
        audit = AuditState("valid", None, ledger.validated_at, ledger.length, ledger.head)
    except AuditTrouble as trouble:
        audit = AuditState(trouble.status, trouble.reason)

    try:
        collected, state = evidence.collected(log, incident_id, run_id), EvidenceState("valid")
        alert = None if run_id else alert_of(log, incident_id)
        conclusions = [] if run_id else conclusions_of(log, incident_id)
    except LogInvalid as invalid:
        collected, state, alert, conclusions = [], EvidenceState("invalid", invalid.reason), None, []
    by_action: dict[str | None, list[Stored[Evidence]]] = defaultdict(list)
    for stored in collected:
        by_action[stored.record.action_id].append(stored)

    def judged(action: Action) -> JudgedAction:
        standing = evidence.standing(action, by_action[action.action_id] if state.status == "valid" else None)
        fields = asdict(action)
        fields.update(verification_status=standing.status, verification=standing)
        return JudgedAction(**fields)

    records = [stored.record for stored in collected]
    return Dossier(audit, state, records, events, list(map(judged, actions)), alert, conclusions)


async def gather_trusted(witness: Witness, log: Log, incident_id: str) -> Dossier:
    """For a tool that decides by it: a gap must refuse, and not look like an absence."""
    dossier = await gather(witness, log, incident_id)
    if dossier.audit.status != "valid":
        reason = f"the ledger cannot be relied on: {dossier.audit.reason}"
        raise Unavailable(f"audit_{dossier.audit.status}", reason, next="try again later")
    log.current()
    return dossier
