"""An incident's workflow stage. Pure: it is derived from the records each time, and never stored."""

from typing import NamedTuple

from cyberguard.gateway.dossier import Dossier
from cyberguard.gateway.records import Verdict
from cyberguard.protocol import Status


class Stage(NamedTuple):
    stage: str
    stage_reason: str | None = None


_BY_STATUS = {
    Status.PENDING_APPROVAL: "approval",
    Status.APPROVED: "remediation",
    Status.EXECUTION_DISPATCHED: "remediation",
    Status.EXECUTED: "recovery_check",
    Status.ROLLBACK_DISPATCHED: "remediation",
    Status.ROLLED_BACK: "rolled_back",
}


def stage_of(dossier: Dossier) -> Stage:
    if dossier.audit.status != "valid":
        return Stage("blocked", f"audit_{dossier.audit.status}")
    if dossier.evidence_chain.status != "valid":
        return Stage("blocked", "evidence_invalid")
    if not dossier.actions:
        return Stage("investigation")
    action = dossier.actions[-1]
    if action.verification.status is Verdict.VERIFIED:
        return Stage("completed")
    if action.status not in _BY_STATUS:
        return Stage("blocked", action.status)
    return Stage(_BY_STATUS[action.status], action.verification.reason)
