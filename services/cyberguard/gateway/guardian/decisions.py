"""Turns a rollback's status in the ledger into the decision that a tool reports. Pure."""

from enum import StrEnum

from cyberguard.gateway.dossier import JudgedAction
from cyberguard.gateway.records import Verdict
from cyberguard.gateway.verifiers.kubernetes import NO_VERDICT_YET
from cyberguard.protocol import Message, Status

UNDISPATCHED = (Status.PENDING_APPROVAL, Status.APPROVED)
_IN_FLIGHT = (Status.EXECUTION_DISPATCHED, Status.EXECUTION_UNKNOWN)


class Decision(StrEnum):
    ROLLED_BACK = "rolled_back"
    DUPLICATE = "duplicate"
    CONFIRMED_SUCCEEDED = "confirmed_succeeded"
    UNKNOWN = "unknown"
    REJECTED = "rejected"


class Decided(Message):
    decision: Decision
    patched: bool | None
    """Whether this call changed the Deployment; `None` if nobody knows yet."""


def decide(before: Status, after: Status | None) -> Decided:
    """Decide by the action's status before and after the call. `after` is `None` if no answer came."""
    dispatched_now = before is Status.APPROVED
    if before is Status.EXECUTED:
        return Decided(Decision.DUPLICATE if after in (before, None) else Decision.UNKNOWN, False)
    if after is Status.EXECUTED and dispatched_now:
        return Decided(Decision.ROLLED_BACK, True)
    if after is Status.EXECUTED and before in (*_IN_FLIGHT, Status.ABANDONED):
        return Decided(Decision.CONFIRMED_SUCCEEDED, False)
    if after in (Status.EXECUTION_REJECTED, Status.CANCELLED):
        return Decided(Decision.REJECTED, False)
    return Decided(Decision.UNKNOWN, None if dispatched_now else False)


def awaits_verdict(action: JudgedAction) -> bool:
    """Whether the action is still open, or has applied and is not yet known to have helped or failed."""
    if action.status is not Status.EXECUTED:
        return action.status in (*UNDISPATCHED, *_IN_FLIGHT)
    standing = action.verification
    if standing.reason == "environment_changed":  # its cluster is gone, so no verdict will come
        return False
    return standing.status not in (Verdict.VERIFIED, Verdict.FAILED) or standing.reason in NO_VERDICT_YET
