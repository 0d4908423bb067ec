"""Everything known about an incident or one of its runs, from the ledger and the gateway's own log."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import field
from msgspec.structs import asdict

from cyberguard.errors import Unavailable
from cyberguard.gateway import evidence
from cyberguard.gateway.evidence import VerificationState
from cyberguard.gateway.records import (
    SNAPSHOT_STEPS,
    Alert,
    Conclusion,
    Evidence,
    Log,
    alert_of,
    conclusions_of,
)
from cyberguard.gateway.witness import AuditError, Witness
from cyberguard.pacing import paced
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
    """The executor's action, with the gateway's verification in place of the executor's `pending`."""

    verification_status: str  # type: ignore[assignment]
    verification: VerificationState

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
    """The alert belongs to the whole incident, so a run has none."""
    conclusions: list[Conclusion] = field(default_factory=list)
    """Conclusions belong to the whole incident, so a run has none."""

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
    def last_metric_step(self) -> Evidence | None:
        """The newest query or inspection since an alert opened or reopened the incident."""
        steps = (each for each in reversed(self.evidence) if each.tool in SNAPSHOT_STEPS)
        return next((each for each in steps if self.alert and each.collected_at >= self.alert.opened_at), None)

    @property
    def known_empty(self) -> bool:
        trusted = self.audit.status == self.evidence_chain.status == "valid"
        return trusted and not self.evidence and not self.events

    def require_ledger(self) -> None:
        if self.audit.status != "valid":
            reason = f"the ledger cannot be relied on: {self.audit.reason}"
            raise Unavailable(f"audit_{self.audit.status}", reason, next="try again later")


async def gather(
    witness: Witness, log: Log, incident_id: str, run_id: str | None = None, action_id: str | None = None
) -> Dossier:
    """Read the records of an incident, run or action, and never probe.

    What cannot be trusted is left out, and the dossier says why. The conclusions and the alert are read last,
    so they are current when this returns.
    """
    events: list[LedgerEntry] = []
    actions: list[Action] = []
    try:
        snapshot = await witness.snapshot(incident_id, run_id=run_id, action_id=action_id)
        ledger, events, actions = snapshot.ledger, snapshot.events, snapshot.actions
        audit = AuditState("valid", None, ledger.validated_at, ledger.length, ledger.head)
    except AuditError as error:
        audit = AuditState(error.status, error.reason)

    records: list[Evidence] = []
    by_action: dict[str | None, list[Stored[Evidence]]] = defaultdict(list)
    try:
        async for stored in paced(evidence.collected(log, incident_id, run_id, action_id)):
            records.append(stored.record)
            by_action[stored.record.action_id].append(stored)
        judged = [_judged(action, by_action.get(action.action_id, ())) async for action in paced(actions)]
        dossier = Dossier(audit, EvidenceState("valid"), records, events, judged)
        if not (run_id or action_id):
            dossier.conclusions = [each async for each in paced(conclusions_of(log, incident_id))]
            dossier.alert = alert_of(log, incident_id)
    except LogInvalid as invalid:
        judged = [_judged(action, None) async for action in paced(actions)]
        dossier = Dossier(audit, EvidenceState("invalid", invalid.reason), [], events, judged)
    return dossier


def _judged(action: Action, observations: Sequence[Stored[Evidence]] | None) -> JudgedAction:
    state = evidence.verification_of(action, observations)
    fields = asdict(action)
    fields.update(verification_status=state.status, verification=state)
    return JudgedAction(**fields)


async def gather_trusted(witness: Witness, log: Log, incident_id: str) -> Dossier:
    """Gather a dossier for a tool to decide by. It raises if records are unreadable, so none seems absent."""
    dossier = await gather(witness, log, incident_id)
    dossier.require_ledger()
    log.current()
    return dossier
