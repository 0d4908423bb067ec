"""Stores evidence, and derives each action's verification from it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

import msgspec

from cyberguard import chain
from cyberguard.gateway.records import Evidence, Log, Verdict
from cyberguard.protocol import Action, Message, Status
from cyberguard.store import Stored


class VerificationState(Message):
    """An action's verification, as decided by its newest observation that still applies."""

    status: Verdict | Literal["pending", "not_applicable"]
    reason: str | None = None
    verification_scope: str | None = None
    tool_call_id: str | None = None
    observed_at: datetime | None = None


def save(log: Log, evidence: Evidence) -> Evidence:
    """Add the digests and store the evidence."""
    evidence = msgspec.structs.replace(evidence, sha256=chain.digest(evidence.source))
    fields = msgspec.to_builtins(evidence)
    del fields["envelope_sha256"]
    evidence = msgspec.structs.replace(evidence, envelope_sha256=chain.digest(fields))
    log.append(evidence)
    return evidence


def collected(
    log: Log, incident_id: str, run_id: str | None = None, action_id: str | None = None
) -> Iterator[Stored[Evidence]]:
    """The evidence on one action, or else of one run, or else of the whole incident."""
    tag = f"run {incident_id} {run_id}" if run_id else f"incident {incident_id}"
    found = log.scan(f"action {incident_id} {action_id}" if action_id else tag)
    return (Stored(sequence, mac, record) for sequence, mac, record in found if isinstance(record, Evidence))


def verification_of(action: Action, observations: Sequence[Stored[Evidence]] | None) -> VerificationState:
    """Derive an action's verification. `observations` is `None` if the evidence is damaged."""
    if action.status is not Status.EXECUTED:
        return VerificationState("not_applicable")
    if observations is None:
        return VerificationState(Verdict.INCONCLUSIVE, "evidence_invalid")
    applicable = [stored for stored in observations if _applies(stored.record, action)]
    if not applicable:
        return VerificationState("pending")
    newest = applicable[-1].record
    if newest.verdict is Verdict.VERIFIED:
        # It may have looked before an overlapping observation did, and only have been stored later.
        overlapping = (record for sequence, _, record in applicable if sequence > newest.began_after)
        newest = next((record for record in overlapping if record.verdict is not Verdict.VERIFIED), newest)
    assert newest.verdict
    return VerificationState(
        newest.verdict, newest.reason, newest.verification_scope, newest.tool_call_id, newest.collected_at
    )


def _applies(evidence: Evidence, action: Action) -> bool:
    return (
        evidence.verdict is not None
        and evidence.reason != "other_backend"
        and evidence.action_id == action.action_id
        and evidence.run_id == action.proposal.run_id
        and evidence.execution == action.proposal.binding.execution
        and evidence.action_head in (None, action.head)
    )
