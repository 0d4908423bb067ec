"""An incident's workflow stage. Pure: it is derived from the records each time, and never stored."""

from collections.abc import Container, Sequence
from enum import StrEnum
from typing import NamedTuple

from cyberguard.gateway.dossier import Dossier, JudgedAction
from cyberguard.gateway.records import Alert, Evidence, Finding, Verdict
from cyberguard.protocol import NEVER_APPLIED, Status


class StageName(StrEnum):
    ALERT_RECEIVED = "alert_received"
    INVESTIGATION = "investigation"
    PROPOSAL = "proposal"
    APPROVAL = "approval"
    REMEDIATION = "remediation"
    RECOVERY_CHECK = "recovery_check"
    COMPLETED = "completed"
    CLEARED = "cleared"
    ROLLED_BACK = "rolled_back"
    BLOCKED = "blocked"


class Stage(NamedTuple):
    stage: StageName
    stage_reason: str | None = None


_BY_STATUS = {
    Status.PENDING_APPROVAL: StageName.APPROVAL,
    Status.APPROVED: StageName.REMEDIATION,
    Status.EXECUTION_DISPATCHED: StageName.REMEDIATION,
    Status.EXECUTED: StageName.RECOVERY_CHECK,
    Status.ROLLBACK_DISPATCHED: StageName.REMEDIATION,
    Status.ROLLED_BACK: StageName.ROLLED_BACK,
}
_BY_FINDING: dict[str | None, Stage] = {
    Finding.COLLECTED: Stage(StageName.INVESTIGATION),
    Finding.BREACH: Stage(StageName.PROPOSAL),
    Finding.NO_BREACH: Stage(StageName.CLEARED),
}
_UNKNOWN = {Status.EXECUTION_UNKNOWN, Status.ROLLBACK_UNKNOWN}
_OPEN = {Status.PENDING_APPROVAL, Status.APPROVED, Status.EXECUTION_DISPATCHED, Status.ROLLBACK_DISPATCHED}


def stage_of(dossier: Dossier) -> Stage:
    if dossier.audit.status != "valid":
        return Stage(StageName.BLOCKED, f"audit_{dossier.audit.status}")
    if dossier.evidence_chain.status != "valid":
        return Stage(StageName.BLOCKED, "evidence_invalid")
    alert = dossier.alert
    action = _deciding(dossier.remedies, alert)
    if action and not _ended_before(action, alert):
        return _of_action(action)
    return _of_alert(dossier.last_metric_step) if alert else Stage(StageName.INVESTIGATION)


def newest_that_may_apply(actions: Sequence[JudgedAction]) -> JudgedAction | None:
    """The newest action that has applied or still may."""
    return _newest(actions, set(Status) - NEVER_APPLIED)


def _deciding(actions: Sequence[JudgedAction], alert: Alert | None) -> JudgedAction | None:
    """The action that decides the stage. It is the newest, except that:

    1. nothing hides a write whose outcome is unknown;
    2. one that never applied does not hide a later verification of an earlier one;
    3. a verification does not hide an action that is still open;
    4. a proposal clears a block only once it is approved.
    """
    if not actions:
        return None
    if unknown := _newest(actions, _UNKNOWN):
        return unknown
    newest, applied = actions[-1], newest_that_may_apply(actions)
    if applied and applied.verification.status is Verdict.VERIFIED and applied.judged_at >= newest.judged_at:
        return _newest(actions, _OPEN) or applied
    if newest.status is Status.PENDING_APPROVAL:
        decided = _newest(actions, set(Status) - {Status.PENDING_APPROVAL})
        if decided and decided.status not in _BY_STATUS and not _ended_before(decided, alert):
            return decided
    return newest


def _newest(actions: Sequence[JudgedAction], statuses: Container[Status]) -> JudgedAction | None:
    return next((action for action in reversed(actions) if action.status in statuses), None)


def _of_alert(metric_step: Evidence | None) -> Stage:
    if metric_step is None:
        return Stage(StageName.ALERT_RECEIVED)
    return _BY_FINDING.get(metric_step.reason) or Stage(StageName.INVESTIGATION, metric_step.reason)


def _ended_before(action: JudgedAction, alert: Alert | None) -> bool:
    """Whether the rollback was over before the incident was reopened, and so no longer decides its stage."""
    is_over = action.status in NEVER_APPLIED or action.verification.status is Verdict.VERIFIED
    return alert is not None and is_over and action.judged_at < alert.opened_at


def _of_action(action: JudgedAction) -> Stage:
    if action.verification.status is Verdict.VERIFIED:
        return Stage(StageName.COMPLETED)
    if action.status not in _BY_STATUS:
        return Stage(StageName.BLOCKED, action.status)
    return Stage(_BY_STATUS[action.status], action.verification.reason)
