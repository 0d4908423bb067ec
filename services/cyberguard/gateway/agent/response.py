"""Proposes and executes actions on incidents that no alert opened, as in the identity lab.

These tools ask for no evidence, while the rollback tools in `guardian/` do. So that they cannot be used to
skip that, they refuse rollbacks and incidents that an alert opened.
"""

from typing import Annotated, Literal

from msgspec import Meta

from cyberguard import chain
from cyberguard.errors import Forbidden, NotFound, Unavailable
from cyberguard.gateway.dossier import JudgedAction, gather_trusted
from cyberguard.gateway.executor_client import ESCALATE, ExecutorClient
from cyberguard.gateway.records import Log, Step
from cyberguard.gateway.tools import AnyTool, Effect, Tool
from cyberguard.gateway.witness import Witness
from cyberguard.protocol import Action, Id, Message, Name, ProposalRequest, Prose, Status
from cyberguard.web.client import NoAnswer

PROPOSE = "call response_propose_action"
EXECUTE = "call response_execute_action"
VERIFY = "call recovery_metrics with the run_id, and the action_id in its `arguments`"

_AWAIT_APPROVAL = f"wait until a person has approved it, then {EXECUTE}"
_READ_AGAIN = f"{EXECUTE} again, which is safe; if the outcome stays unknown, tell an operator"
_NEXT = {
    Status.PENDING_APPROVAL: _AWAIT_APPROVAL,
    Status.APPROVED: EXECUTE,
    Status.EXPIRED: f"{PROPOSE} again",
    Status.EXECUTION_DISPATCHED: _READ_AGAIN,
    Status.EXECUTION_UNKNOWN: _READ_AGAIN,
    Status.EXECUTED: VERIFY,
}
_STILL_VALID = _NEXT.keys() - {Status.EXPIRED}


class ProposeRequest(Message, kw_only=True):
    incident_id: Annotated[Id, Meta(description="A new ID opens an incident.")]
    action: Literal["disable_account", "block_ioc", "isolate_endpoint", "quarantine_workload"]
    target: Annotated[Name, Meta(description="It must be on the administrator's allowlist.")]
    reason: Annotated[Prose, Meta(description="Why this is right, for the person who will approve it.")]
    run_id: Annotated[
        Id | None, Meta(description="The run that it belongs to; by default the incident's ID.")
    ] = None
    model_mode: Annotated[Id, Meta(description="Who is proposing, such as a model's name.")] = "unspecified"


class ExecuteRequest(Message):
    incident_id: Id
    action_id: Annotated[Id, Meta(description="As the proposal gave it.")]


class ActionState(Message, kw_only=True):
    action_id: str
    run_id: str | None
    status: Status
    result: str | None
    detail: str | None
    proposal_sha256: str
    next: str


class ResponseTools:
    def __init__(self, executor: ExecutorClient, witness: Witness, log: Log) -> None:
        self._executor = executor
        self._witness = witness
        self._log = log

    def tools(self) -> list[AnyTool]:
        return [
            Tool(
                "response/propose_action",
                "Proposes an action, such as disabling an account, on an incident that no alert opened. "
                "Nothing changes until a person approves, which no tool can do. Calling it again shows the "
                "same proposal and its status.",
                ProposeRequest,
                self.propose,
                Effect.PROPOSES,
            ),
            Tool(
                "response/execute_action",
                "Carries out an approved action. It is safe to repeat: the action is applied at most once, and "
                "a repeat only finds out what became of it. `executed` does not mean that it had its effect.",
                ExecuteRequest,
                self.execute,
                Effect.EXECUTES,
            ),
        ]

    async def propose(self, request: ProposeRequest) -> ActionState:
        alike = [
            each
            for each in await self._actions(request.incident_id)
            if (each.proposal.action, each.proposal.target) == (request.action, request.target)
        ]
        if alike and alike[-1].status in _STILL_VALID:
            return _state_of(alike[-1])
        proposal = ProposalRequest(
            incident_id=request.incident_id,
            run_id=request.run_id or request.incident_id,
            action=request.action,
            target=request.target,
            reason=request.reason,
            idempotency_key=chain.digest([request.incident_id, request.action, request.target, len(alike)]),
            model_mode=request.model_mode,
        )
        return _state_of(await self._executor.propose(proposal, {"idempotency_conflict": f"{PROPOSE} again"}))

    async def execute(self, request: ExecuteRequest) -> ActionState:
        actions = await self._actions(request.incident_id)
        action = next((each for each in actions if each.action_id == request.action_id), None)
        if action is None:
            raise NotFound("unknown_action", "this incident has no such action", next=PROPOSE)
        advice = {
            "not_approved": _NEXT.get(action.status, ESCALATE),
            "approval_expired": f"{PROPOSE} again",
            "binding_changed": f"{PROPOSE} again",
        }
        try:
            return _state_of(await self._executor.execute(action, advice))
        except NoAnswer as error:
            raise Unavailable("outcome_unknown", f"the executor gave {error}", next=_READ_AGAIN) from None

    async def _actions(self, incident_id: str) -> list[JudgedAction]:
        dossier = await gather_trusted(self._witness, self._log, incident_id)
        if dossier.alert:
            reason = "an alert opened this incident, so only the policy says what may be done about it"
            raise Forbidden("governed_by_policy", reason, next=Step.QUERY.call)
        return dossier.actions


def _state_of(action: Action) -> ActionState:
    return ActionState(
        action_id=action.action_id,
        run_id=action.proposal.run_id,
        status=action.status,
        result=action.result,
        detail=action.reason,
        proposal_sha256=action.proposal_sha256,
        next=_NEXT.get(action.status, ESCALATE),
    )
