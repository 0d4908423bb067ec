"""Proposes a rollback to the executor, and asks it to carry out one that a person has approved."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import asdict

from cyberguard.errors import Conflict, Forbidden, NotFound
from cyberguard.gateway.executor_client import ESCALATE, ExecutorClient
from cyberguard.gateway.guardian import decisions
from cyberguard.gateway.guardian.context import Context, Incident, IncidentRequest
from cyberguard.gateway.guardian.decisions import Decided, Decision
from cyberguard.gateway.guardian.investigation import MetricSnapshot, fresh_snapshot
from cyberguard.gateway.records import Claim, Evidence, Finding, Step, claim_on
from cyberguard.gateway.tools import AnyTool, Effect, Tool
from cyberguard.kube import Rollback
from cyberguard.protocol import Action, Id, Message, Name, ProposalRequest, Prose, Status
from cyberguard.web.client import NoAnswer

_AWAIT_APPROVAL = f"wait until a person has approved it, then {Step.ROLL_BACK.call}"

_NEXT = {
    Decision.UNKNOWN: f"{Step.ROLL_BACK.call} again, which is safe; if it stays unknown, tell an operator",
    Decision.REJECTED: f"nothing was changed; {Step.QUERY.call} to start again",
}
_NEXT_AFTER_REFUSAL = dict.fromkeys(
    ("approval_expired", "binding_changed", "stale_evidence"), f"{Step.QUERY.call} to start again"
)


class ProposeRequest(IncidentRequest, kw_only=True):
    reason: Annotated[Prose, Meta(description="Why a rollback is right, for the person who will approve it.")]
    model_mode: Annotated[Id, Meta(description="Who is proposing, such as a model's name.")] = "unspecified"


class RollbackRequest(IncidentRequest, kw_only=True):
    idempotency_key: Annotated[Name, Meta(description="As the proposal gave it.")]
    target: Annotated[
        Name, Meta(description="As the proposal gave it. It confirms the target, and cannot choose one.")
    ]


class Proposed(Message, kw_only=True):
    action_id: str
    status: Status
    proposal_sha256: str
    idempotency_key: str
    target: str
    rollback: Rollback
    next: str


class RolledBack(Decided, kw_only=True):
    action_id: str
    status: Status | None
    detail: str
    next: str


class Remediation:
    def __init__(self, context: Context, executor: ExecutorClient) -> None:
        self._context = context
        self._executor = executor
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def tools(self) -> list[AnyTool]:
        return [
            Tool(
                Step.PROPOSE,
                "Proposes to roll the incident's Deployment back to an earlier revision, and returns what "
                "would change. It needs a fresh query and an inspection that found a breach. Nothing changes "
                "until a person approves, which no tool can do. Calling it again shows the open proposal and "
                "its status.",
                ProposeRequest,
                self.propose,
                Effect.PROPOSES,
            ),
            Tool(
                Step.ROLL_BACK,
                "Carries out an approved proposal. It is safe to repeat: the Deployment is patched at most "
                "once. The decision is `rolled_back`, `duplicate`, `confirmed_succeeded` (an earlier call's "
                "patch was found), `unknown` or `rejected`. None of them means that the service has "
                "recovered.",
                RollbackRequest,
                self.roll_back,
                Effect.EXECUTES,
            ),
        ]

    async def propose(self, request: ProposeRequest) -> Proposed:
        incident = self._context.incident(request.incident_id)
        async with self._locks[incident.alert.target]:
            actions = await self._context.actions(request.incident_id)
            if actions and actions[-1].status in decisions.UNDISPATCHED:
                return _proposed(actions[-1])
            settled_at = await self._last_settled(incident.alert.target)
            breach, snapshot = self._breach(incident, settled_at)
            self._context.log.append(Claim(incident.alert.target, request.incident_id, settled_at))
            proposal = ProposalRequest(
                incident_id=request.incident_id,
                run_id=breach.run_id,
                action="rollback_deployment",
                target=incident.alert.target,
                reason=request.reason,
                idempotency_key=f"{request.incident_id}-{len(actions) + 1}",
                model_mode=request.model_mode,
                expects={"from_sha256": snapshot.template_sha256},  # a later revision may be the fix
            )
            action = await self._executor.propose(proposal, _NEXT_AFTER_REFUSAL)
            proposed = _proposed(action)
            detail = f"a rollback of {proposed.target} to revision {proposed.rollback.to_revision} is proposed"
            source = {"inspection": breach.tool_call_id, "proposal_sha256": action.proposal_sha256}
            self._context.record(
                Step.PROPOSE, incident, breach.run_id, ("proposed", detail), source, action.action_id
            )
            return proposed

    async def roll_back(self, request: RollbackRequest) -> RolledBack:
        incident = self._context.incident(request.incident_id)
        async with self._locks[incident.alert.target]:
            before = _requested_action(await self._context.actions(request.incident_id), request)
            if before.status is Status.APPROVED:
                await self._renew_claim(incident)
            after, detail = None, "the executor gave no answer"
            with suppress(NoAnswer):
                after = await self._executor.execute(before, _NEXT_AFTER_REFUSAL)
                detail = after.reason or f"the action is {after.status}"
            decided = decisions.decide(before.status, after.status if after else None)
            if decided.decision is not Decision.DUPLICATE:
                finding = decided.decision, detail
                self._context.record(
                    Step.ROLL_BACK, incident, before.proposal.run_id, finding, decided, before.action_id
                )
        return RolledBack(
            **asdict(decided),
            action_id=before.action_id,
            status=after.status if after else None,
            detail=detail,
            next=_NEXT.get(decided.decision, Step.VERIFY.call),
        )

    async def _renew_claim(self, incident: Incident) -> None:
        """Claim the target again if another incident claimed it while this one's proposal was in flight."""
        target, incident_id = incident.alert.target, incident.alert.incident_id
        if (claim := claim_on(self._context.log, target)) and claim.incident_id != incident_id:
            self._context.log.append(Claim(target, incident_id, await self._last_settled(target)))

    async def _last_settled(self, target: str) -> datetime | None:
        """When the target's last rollback got its verdict. It refuses while that is still to come."""
        claim = claim_on(self._context.log, target)
        if claim is None:
            return None
        actions = await self._context.actions(claim.incident_id)
        for action in filter(decisions.awaits_verdict, actions):
            if action.status is Status.EXECUTED and not self._context.is_covered(claim.incident_id):
                continue  # without its rule, no verdict will come
            raise Conflict(
                "rollback_in_progress",
                f"a rollback of {target} is {action.status}, and is not yet verified",
                incident_id=claim.incident_id,
                action_id=action.action_id,
                next=f"carry on with the incident {claim.incident_id}",
            )
        return max(filter(None, [claim.last_settled_at, *(each.judged_at for each in actions)]), default=None)

    def _breach(self, incident: Incident, after: datetime | None) -> tuple[Evidence, MetricSnapshot]:
        latest, snapshot = fresh_snapshot(self._context, incident)
        if after and snapshot.taken_at <= after:
            reason = "the last query is from before the end of this Deployment's previous rollback"
            raise Conflict("stale_evidence", reason, next=Step.QUERY.call)
        if latest.tool != Step.INSPECT:
            raise Conflict(
                "inspection_required", "the last query has not been inspected", next=Step.INSPECT.call
            )
        if latest.reason != Finding.BREACH:
            reason = f"the inspection found no breach: {latest.detail}"
            raise Conflict("no_breach", reason, next=f"stop, or {Step.QUERY.call} again later")
        return latest, snapshot


def _requested_action(actions: Sequence[Action], request: RollbackRequest) -> Action:
    """The action that the request names, if it may be carried out."""
    action = next((each for each in actions if each.proposal.idempotency_key == request.idempotency_key), None)
    if action is None:
        raise NotFound(
            "unknown_proposal", "this incident has no proposal with that key", next=Step.PROPOSE.call
        )
    if request.target != action.proposal.target:
        reason = f"this incident and its approval cover only {action.proposal.target}"
        raise Forbidden("other_target", reason, next="give the target that the proposal gave")
    if action.status is Status.PENDING_APPROVAL:
        raise Conflict(
            "not_approved", "nobody has approved the proposal", status=action.status, next=_AWAIT_APPROVAL
        )
    if action.status is Status.DENIED:
        reason = f"the proposal is denied: {action.reason or 'no reason was given'}"
        raise Conflict("not_approved", reason, status=action.status, next=ESCALATE)
    return action


def _proposed(action: Action) -> Proposed:
    return Proposed(
        action_id=action.action_id,
        status=action.status,
        proposal_sha256=action.proposal_sha256,
        idempotency_key=action.proposal.idempotency_key,
        target=action.proposal.target,
        rollback=msgspec.convert(action.proposal.binding.request, Rollback),
        next=Step.ROLL_BACK.call if action.status is Status.APPROVED else _AWAIT_APPROVAL,
    )
