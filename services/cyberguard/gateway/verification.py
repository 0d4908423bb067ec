"""Verifies an action: read it from the ledger, observe the target, read it again, judge, keep the evidence."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from cyberguard.clock import Clock
from cyberguard.errors import Invalid
from cyberguard.gateway import evidence
from cyberguard.gateway.records import Evidence, Log
from cyberguard.gateway.tools import Effect, Tool, new_call_id
from cyberguard.gateway.verifiers.base import Arguments, Judgement, Verifier, inconclusive
from cyberguard.gateway.witness import AuditError, Witness
from cyberguard.protocol import Action, Id, Message, Status

TOOL = "recovery/metrics"


class VerificationRequest(Message, kw_only=True):
    incident_id: Id
    scenario_id: Id
    run_id: Id | None = None
    arguments: Arguments = msgspec.field(default_factory=Arguments)


class _Observation(NamedTuple):
    judgement: Judgement
    action: Action | None = None
    observed: object = None


class Verification:
    def __init__(
        self, verifiers: Mapping[str, Verifier[Any]], witness: Witness, log: Log, clock: Clock
    ) -> None:
        self._verifiers = verifiers
        self._witness = witness
        self._log = log
        self._clock = clock

    def tool(self) -> Tool[VerificationRequest]:
        description = (
            "Check independently whether an executed action had its effect, and keep the evidence. "
            f"scenario_id is one of: {', '.join([*self._verifiers, 'live'])}."
        )
        return Tool(TOOL, description, VerificationRequest, self.verify, Effect.RECORDS)

    async def verify(self, request: VerificationRequest) -> Evidence:
        return evidence.save(self._log, await self.collect(request, TOOL))

    async def collect(self, request: VerificationRequest, tool: str) -> Evidence:
        """The evidence of one verification, not yet stored."""
        arguments, run_id = request.arguments, _run_of(request)
        began_after = self._log.current().length
        if request.scenario_id == "live":
            observation = _Observation(
                inconclusive("live_not_verifiable", "the gateway cannot observe a live system")
            )
            labels: dict[str, Any] = {"environment": "live", "execution": "caller_reported"}
        else:
            verifier = self._verifier(request, run_id)
            observation = await self._examine(verifier, request.incident_id, run_id, arguments)
            labels = {
                "environment": "lab" if verifier.execution == "real" else "simulation",
                "execution": verifier.execution,
                "verification_scope": verifier.scope(arguments),
            }
        return Evidence(
            tool_call_id=new_call_id(),
            tool=tool,
            incident_id=request.incident_id,
            run_id=run_id,
            scenario_id=request.scenario_id,
            collected_at=self._clock.now(),
            began_after=began_after,
            reported_verdict=arguments.verdict,
            action_id=arguments.action_id,
            action_head=observation.action.head if observation.action else None,
            source=msgspec.to_builtins(observation.observed or {}),
            **observation.judgement._asdict(),
            **labels,
        )

    def _verifier(self, request: VerificationRequest, run_id: str | None) -> Verifier[Any]:
        verifier = self._verifiers.get(request.scenario_id)
        if verifier is None:
            known = ", ".join([*self._verifiers, "live"])
            raise Invalid(
                "unknown_scenario", f"this gateway has no scenario {request.scenario_id}, only {known}"
            )
        if request.arguments.action_id is None:
            raise Invalid("action_required", "arguments.action_id must name the action to verify")
        if verifier.execution == "real" and run_id is None:
            raise Invalid("run_required", "lab verification needs a run_id")
        return verifier

    async def _examine(
        self, verifier: Verifier[Any], incident_id: str, run_id: str | None, arguments: Arguments
    ) -> _Observation:
        action = observed = None
        try:
            action = await self._read(incident_id, arguments.action_id)
            if action is None:
                return _Observation(inconclusive("unknown_action", "this incident has no such action"))
            if obstacle := unverifiable(action, run_id, verifier.backend):
                return _Observation(obstacle, action)
            observed = await verifier.observe(action, arguments)
            if await self._read(incident_id, arguments.action_id) != action:
                judgement = inconclusive("action_changed", "the action changed while it was observed")
            else:
                judgement = verifier.judge(action, observed)
        except AuditError as trouble:
            judgement = inconclusive(f"audit_{trouble.status}", trouble.reason)
        return _Observation(judgement, action, observed)

    async def _read(self, incident_id: str, action_id: str | None) -> Action | None:
        return next(iter((await self._witness.snapshot(incident_id, action_id=action_id)).actions), None)


def unverifiable(action: Action, run_id: str | None, backend: str) -> Judgement | None:
    """Why observing the target could say nothing about this action, if so."""
    if action.proposal.run_id != run_id:
        return inconclusive("other_run", "the action belongs to another run")
    if action.proposal.binding.backend != backend:
        return inconclusive(
            "other_backend", f"the action is for {action.proposal.binding.backend}, not {backend}"
        )
    if action.status is not Status.EXECUTED:
        return inconclusive("action_not_active", f"the action is {action.status}, not executed")
    return None


def _run_of(request: VerificationRequest) -> str | None:
    given = {request.run_id, request.arguments.run_id} - {None}
    if len(given) > 1:
        raise Invalid("conflicting_run_ids", "run_id and arguments.run_id name different runs")
    return given.pop() if given else None
