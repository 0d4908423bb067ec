"""An action's lifecycle. Pure: each decision takes the action and the time, and gives the event to record.

A decision gives `None` when the request repeats what is already so, and raises `Conflict` when it is not
allowed.

1. An approval covers one dispatch of the proposal that it names, until its time is up or the executor that
   recorded it stops.
2. An attempt sends one write, and is never dispatched again.
3. Only proof settles an attempt: a receipt, or a final refusal or fence. Without one it is `unknown`.
4. At most one attempt on a target is unsettled.
5. An operator's request names its attempt, and touches no other.
"""

from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import asdict, replace

from cyberguard.errors import Conflict
from cyberguard.executor.backends.base import Applied, Fenced, Outcome, Plan, Refused, Unknown
from cyberguard.protocol import (
    HOLDS_TARGET,
    UNSETTLED,
    Action,
    Approval,
    ApprovalRequest,
    Binding,
    Denial,
    Event,
    Intervention,
    Operation,
    Proposal,
    ProposalRequest,
    Resolution,
)
from cyberguard.protocol import Status as S

_EXECUTION_ENDS = {S.EXECUTED, S.EXECUTION_REJECTED, S.CANCELLED}
_ROLLBACK_ENDS = {S.ROLLED_BACK, S.EXECUTED}

TRANSITIONS = {
    S.PENDING_APPROVAL: {S.APPROVED, S.DENIED},
    S.APPROVED: {S.EXECUTION_DISPATCHED, S.DENIED, S.EXPIRED},
    S.EXECUTION_DISPATCHED: {*_EXECUTION_ENDS, S.EXECUTION_UNKNOWN, S.ABANDONED},
    S.EXECUTION_UNKNOWN: {*_EXECUTION_ENDS, S.EXECUTION_UNKNOWN, S.ABANDONED},
    S.EXECUTED: {S.ROLLBACK_DISPATCHED},
    S.ROLLBACK_DISPATCHED: {*_ROLLBACK_ENDS, S.ROLLBACK_UNKNOWN, S.ABANDONED},
    S.ROLLBACK_UNKNOWN: {*_ROLLBACK_ENDS, S.ROLLBACK_UNKNOWN, S.ABANDONED},
    S.ABANDONED: _EXECUTION_ENDS | _ROLLBACK_ENDS,
}

# What an outcome makes of an attempt, as (event, status): for the execution, and for a rollback.
_SETTLES: dict[type[Outcome], tuple[tuple[str, S], tuple[str, S]]] = {
    Applied: (("executed", S.EXECUTED), ("rolled_back", S.ROLLED_BACK)),
    Refused: (("execution_rejected", S.EXECUTION_REJECTED), ("rollback_rejected", S.EXECUTED)),
    Fenced: (("cancelled", S.CANCELLED), ("rollback_cancelled", S.EXECUTED)),
    Unknown: (("execution_unknown", S.EXECUTION_UNKNOWN), ("rollback_unknown", S.ROLLBACK_UNKNOWN)),
}


def advance(action: Action | None, event: Event, mac: str) -> Action:
    """The action after one more of its records."""
    if action is None:
        assert event.proposal, "an action's first record is its proposal"
        return Action(
            action_id=event.action_id,
            status=event.status,
            attempt=0,
            proposal_sha256=event.proposal.digest(),
            proposal=event.proposal,
            updated_at=event.at,
            head=mac,
        )
    in_effect = event.status is S.EXECUTED
    result = "applied" if action.proposal.binding.execution == "real" else "simulated_success"
    return replace(
        action,
        status=event.status,
        attempt=event.attempt,
        approval=event.approval or action.approval,
        operation=event.operation or action.operation,
        receipt=event.receipt or action.receipt,
        result=result if in_effect or event.status is S.ROLLED_BACK else None,
        verification_status="pending" if in_effect else "not_applicable",
        reason=event.reason,
        updated_at=event.at,
        head=mac,
    )


def propose(request: ProposalRequest, action_id: str, binding: Binding, now: datetime) -> Event:
    for name, expected in (request.expects or {}).items():
        if binding.execution == "simulated":
            raise Conflict("executor_simulates", "the executor is in simulation mode, and sees no real target")
        if binding.request.get(name) != expected:
            raise Conflict("stale_evidence", f"the target has changed: its {name} is not the one expected")
    return Event(
        event="proposed",
        status=S.PENDING_APPROVAL,
        attempt=0,
        at=now,
        action_id=action_id,
        incident_id=request.incident_id,
        run_id=request.run_id,
        proposal=Proposal(**asdict(request), action_id=action_id, binding=binding),
    )


def check_repeat(action: Action, request: ProposalRequest) -> None:
    """A request under an idempotency key that is already taken must be the same request."""
    if differing := [
        name for name, value in asdict(request).items() if getattr(action.proposal, name) != value
    ]:
        raise _conflict(action, "idempotency_conflict", f"this key was used with another {differing[0]}")


def approve(action: Action, request: ApprovalRequest, lifetime: timedelta, now: datetime) -> Event | None:
    _check_proposal(action, request.proposal_sha256)
    if action.status is S.APPROVED:
        return None
    approval = Approval(request.proposal_sha256, request.approver, expires_at=now + lifetime)
    return _move(action, S.APPROVED, now, approval=approval, approver=request.approver)


def deny(action: Action, denial: Denial, now: datetime) -> Event | None:
    _check_proposal(action, denial.proposal_sha256 or action.proposal_sha256)
    if action.status is S.DENIED:
        return None
    return _move(action, S.DENIED, now, approver=denial.approver, reason=denial.reason)


def expire(action: Action, now: datetime, *, inherited: bool = False) -> Event | None:
    """An approval is `inherited` if an earlier process recorded it. Its ledger may be a restored backup."""
    if action.status is not S.APPROVED or action.approval is None:
        return None
    if inherited:
        return _move(action, S.EXPIRED, now, reason="the executor that recorded the approval has stopped")
    return _move(action, S.EXPIRED, now) if now >= action.approval.expires_at else None


def check_approved(action: Action, now: datetime) -> None:
    if action.status is S.EXPIRED or expire(action, now):
        why = action.reason or "its time is up"
        raise _conflict(
            action, "approval_expired", f"the approval has expired: {why}; propose the action again"
        )
    if action.status is not S.APPROVED:
        raise _conflict(action, "not_approved", f"the action is {action.status}, not approved")


def drift(action: Action, plan: Plan) -> str | None:
    """Say how the target now differs from the proposal's binding, if it does."""
    bound, found = asdict(action.proposal.binding), asdict(plan.binding)
    changed = [name for name in bound if bound[name] != found[name]]
    return f"the {' and '.join(changed)} changed since the proposal" if changed else None


def dispatch(action: Action, plan: Plan, previous: Action | None, now: datetime) -> Event:
    """Use the approval: start the one write, or void the proposal if its target has changed."""
    check_approved(action, now)
    if reason := drift(action, plan):
        return _move(action, S.DENIED, now, event="voided", reason=reason)
    return _start_attempt(action, S.EXECUTION_DISPATCHED, plan, previous, now)


def repeats_rollback(action: Action, request: Intervention) -> bool:
    """Whether this request already started the action's present attempt, which has not been cancelled."""
    return action.attempt == request.attempt + 1 > 1 and action.status is not S.EXECUTED


def check_rollback(action: Action, request: Intervention) -> None:
    check_attempt(action, request)
    _check_move(action, S.ROLLBACK_DISPATCHED)


def roll_back(
    action: Action, request: Intervention, plan: Plan, previous: Action | None, now: datetime
) -> Event:
    check_rollback(action, request)
    if reason := drift(action, plan):
        raise _conflict(action, "binding_changed", reason)
    event = _start_attempt(action, S.ROLLBACK_DISPATCHED, plan, previous, now)
    return replace(event, approver=request.approver, reason=request.reason)


def check_attempt(action: Action, request: Intervention) -> None:
    if action.attempt == 0:
        raise _conflict(action, "not_dispatched", f"the action is {action.status} and was never dispatched")
    if request.attempt != action.attempt:
        reason = f"the request is for attempt {request.attempt}, but the action is at attempt {action.attempt}"
        raise _conflict(action, "stale_attempt", reason)


def settle(
    action: Action, attempt: int, outcome: Outcome, now: datetime, by: Intervention | None = None
) -> Event | None:
    """Record what was learnt of an attempt, unless the action has moved on while the backend answered."""
    if action.attempt != attempt or action.status not in UNSETTLED:
        return None
    name, status = _SETTLES[type(outcome)][attempt > 1]
    facts = {
        "approver": by.approver if by else None,
        "finding": by.finding if isinstance(by, Resolution) else by.reason if by else None,
        **asdict(outcome),
    }
    if isinstance(outcome, Unknown):
        if action.status is S.ABANDONED or (action.status is status and by is None):
            return None
        if isinstance(by, Resolution):
            name, status = "abandoned", S.ABANDONED
            facts["reason"] = f"the write may still apply, because it could not be fenced: {outcome.reason}"
    return _move(action, status, now, event=name, **facts)


def _start_attempt(action: Action, status: S, plan: Plan, previous: Action | None, now: datetime) -> Event:
    if previous and previous.status in HOLDS_TARGET:
        reason = (
            f"{previous.action_id} on the same target is {previous.status}; reconcile, cancel or resolve it"
        )
        raise _conflict(action, "target_busy", reason)
    attempt = action.attempt + 1
    operation = Operation(f"{action.action_id}-{attempt}", action.proposal.target, attempt > 1, plan.guard)
    return replace(_move(action, status, now, operation=operation), attempt=attempt)


def _move(action: Action, status: S, now: datetime, *, event: str | None = None, **facts: Any) -> Event:
    _check_move(action, status)
    return Event(
        event=event or status.value,
        status=status,
        attempt=action.attempt,
        at=now,
        action_id=action.action_id,
        incident_id=action.proposal.incident_id,
        run_id=action.proposal.run_id,
        **facts,
    )


def _check_move(action: Action, status: S) -> None:
    if status not in TRANSITIONS.get(action.status, ()):
        raise _conflict(action, "wrong_status", f"an action that is {action.status} cannot become {status}")


def _check_proposal(action: Action, proposal_sha256: str) -> None:
    if proposal_sha256 != action.proposal_sha256:
        raise _conflict(action, "other_proposal", "proposal_sha256 is not the digest of this action's proposal")


def _conflict(action: Action, code: str, reason: str) -> Conflict:
    return Conflict(code, reason, action_id=action.action_id, status=action.status, attempt=action.attempt)
