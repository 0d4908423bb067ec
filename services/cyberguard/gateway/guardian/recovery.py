"""Verifies a rollback, and reports an incident as completed only once that is known to be on disk."""

import asyncio
import time
from collections import defaultdict
from typing import Annotated, Literal

from msgspec import Meta

from cyberguard.errors import Conflict, Unavailable
from cyberguard.gateway import evidence
from cyberguard.gateway.executor_client import ESCALATE
from cyberguard.gateway.guardian.context import SCENARIO, Context, IncidentRequest
from cyberguard.gateway.prometheus import Prometheus
from cyberguard.gateway.records import Evidence, Record, Step, Verdict
from cyberguard.gateway.stages import newest_that_may_apply
from cyberguard.gateway.tools import AnyTool, Effect, Tool
from cyberguard.gateway.verification import Verification, VerificationRequest
from cyberguard.gateway.verifiers.base import Arguments
from cyberguard.gateway.verifiers.kubernetes import (
    MAY_PASS_SOON,
    NO_VERDICT_YET,
    KubernetesVerifier,
    LastObservations,
)
from cyberguard.protocol import Action, Message, Status
from cyberguard.store import Stored

Decision = Literal["recovered", "not_recovered", "inconclusive"]

_DECISIONS: dict[Verdict | None, Decision] = {Verdict.VERIFIED: "recovered", Verdict.FAILED: "not_recovered"}

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0


class VerifyRequest(IncidentRequest, kw_only=True):
    wait_seconds: Annotated[
        float, Meta(ge=0, le=300, description="How long this call waits for the rollout and for new samples.")
    ] = 3.0


class Completion(Message, kw_only=True):
    """The record that completes an incident, as a second connection read it from the evidence chain."""

    sequence: int
    mac: str
    action_id: str
    attempt: int
    target: str


class RecoveryReport(Message, kw_only=True):
    decision: Decision
    reason: str | None
    detail: str | None
    in_progress: bool
    """Whether it is inconclusive for a reason that waiting can clear."""
    completion: Completion | None
    evidence: Evidence
    next: str


def completion(stored: Stored[Record], kept: Evidence, action: Action) -> Completion:
    """The completion, if the record read back is the stored one and verifies this attempt and target."""
    verified = (kept.verdict, kept.action_id, kept.action_head, kept.source["attempt"], kept.source["target"])
    wanted = (Verdict.VERIFIED, action.action_id, action.head, action.attempt, action.proposal.target)
    is_kept = isinstance(stored.record, Evidence) and stored.record.digest() == kept.digest()
    if not is_kept or verified != wanted:
        reason = "the stored verification is not that of this attempt and target"
        raise Unavailable("completion_unconfirmed", reason, next=ESCALATE)
    return Completion(
        sequence=stored.sequence,
        mac=stored.mac,
        action_id=action.action_id,
        attempt=action.attempt,
        target=action.proposal.target,
    )


class RecoveryCheck:
    def __init__(self, context: Context, prometheus: Prometheus) -> None:
        self._context = context
        self._prometheus = prometheus
        self._observations = LastObservations(context.log)
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def tools(self) -> list[AnyTool]:
        description = (
            "Checks whether the service recovered after its rollback: the Deployment must be fully rolled "
            "out, and every Pod must pass on several samples scraped after that, which can take minutes. The "
            "decision is `recovered`, which completes the incident, `not_recovered` or `inconclusive`. While "
            "it is `inconclusive`, call again: each call carries on where the last one stopped."
        )
        return [Tool(Step.VERIFY, description, VerifyRequest, self.verify, Effect.RECORDS)]

    async def verify(self, request: VerifyRequest) -> RecoveryReport:
        """Observe until there is a verdict or the time is up, and store only the last observation.

        The lock is free between observations, so a call that its client has given up on delays no other.
        """
        context, incident = self._context, self._context.incident(request.incident_id)
        verifier = KubernetesVerifier(
            context.cluster, self._prometheus, incident.signal, context.clock, self._observations
        )
        verification = Verification({SCENARIO: verifier}, context.witness, context.log, context.clock)
        deadline, pause = time.monotonic() + request.wait_seconds, _FIRST_PAUSE
        while True:
            async with self._locks[incident.alert.target]:
                action = await self._unverified(request.incident_id)
                found = await verification.collect(_request_for(action), Step.VERIFY)
                if found.reason not in MAY_PASS_SOON or (left := deadline - time.monotonic()) <= 0:
                    return self._report(evidence.save(context.log, found), action)
            await asyncio.sleep(min(pause, left))
            pause = min(pause * 1.3, _LONGEST_PAUSE)

    def _report(self, kept: Evidence, action: Action) -> RecoveryReport:
        log, completed = self._context.log, None
        if kept.verdict is Verdict.VERIFIED:
            completed = completion(log.read_back(log.current().length), kept, action)
        return RecoveryReport(
            decision=_DECISIONS.get(kept.verdict, "inconclusive"),
            reason=kept.reason,
            detail=kept.detail,
            in_progress=kept.reason in MAY_PASS_SOON,
            completion=completed,
            evidence=kept,
            next=_advice(kept),
        )

    async def _unverified(self, incident_id: str) -> Action:
        action = newest_that_may_apply(await self._context.actions(incident_id))
        if action is None or action.status is not Status.EXECUTED:
            reason = "the incident's latest rollback is not known to have applied"
            raise Conflict("not_rolled_back", reason, next=Step.ROLL_BACK.call)
        if (standing := action.verification).status is Verdict.VERIFIED:
            reason = "the recovery has already been verified"
            raise Conflict(
                "already_completed", reason, tool_call_id=standing.tool_call_id, next="stop: it is done"
            )
        return action


def _request_for(action: Action) -> VerificationRequest:
    return VerificationRequest(
        incident_id=action.proposal.incident_id,
        scenario_id=SCENARIO,
        run_id=action.proposal.run_id,
        arguments=Arguments(action.action_id),
    )


def _advice(kept: Evidence) -> str:
    if kept.verdict is Verdict.VERIFIED:
        return "stop: the incident is completed"
    if kept.verdict is Verdict.FAILED and kept.reason not in NO_VERDICT_YET:
        return f"the rollback did not help; {Step.QUERY.call} to start again, or tell an operator"
    return f"{Step.VERIFY.call} again later"
