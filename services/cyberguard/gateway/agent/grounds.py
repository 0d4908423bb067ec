"""What the records say for or against an agent's conclusion. Pure: the agent's own words count for nothing."""

from typing import NamedTuple

from cyberguard.gateway.agent import response
from cyberguard.gateway.dossier import Dossier, JudgedAction
from cyberguard.gateway.guardian.decisions import awaits_verdict
from cyberguard.gateway.records import SNAPSHOT_STEPS, Evidence, Finding, Outcome, Step, Verdict
from cyberguard.gateway.stages import Phase, leading, stage_of
from cyberguard.protocol import Status

_HAND_OVER = f"conclude with the outcome {Outcome.NEEDS_OPERATOR}"


class Gap(NamedTuple):
    missing: str
    next: str


class Grounds(NamedTuple):
    rests_on: list[str]
    gaps: list[Gap]
    """In the order in which they can be closed."""


def grounds(outcome: Outcome, dossier: Dossier) -> Grounds:
    stage, look = stage_of(dossier).stage, _last_look(dossier)
    actions = _actions_at_issue(dossier)
    if outcome is Outcome.RESOLVED:
        return _resolved(dossier, look, actions)
    if outcome is Outcome.FALSE_ALARM and not dossier.alert:
        return Grounds([], [Gap("alert", _HAND_OVER)])
    if outcome is Outcome.FALSE_ALARM:
        if gaps := _investigation(look):
            return Grounds([], gaps)
        assert look
        if look.reason != Finding.NO_BREACH or stage is not Phase.CLEARED:
            return Grounds([], [Gap("no_breach", _HAND_OVER)])
        return Grounds([look.tool_call_id], [])
    if actions:
        return Grounds([action.action_id for action in actions], [])
    if not dossier.alert:
        return Grounds([], [Gap("proposal", response.PROPOSE)])
    return Grounds([look.tool_call_id] if look else [], _investigation(look))


def _resolved(dossier: Dossier, look: Evidence | None, actions: list[JudgedAction]) -> Grounds:
    """The incident is completed, and none of its actions is still open."""
    propose, execute, verify = response.PROPOSE, response.EXECUTE, response.VERIFY
    if dossier.alert:
        propose, execute, verify = Step.PROPOSE.call, Step.ROLL_BACK.call, Step.VERIFY.call
    steps = [
        Gap("proposal", propose),
        Gap("approval", f"wait until a person has approved it, then {execute}"),
        Gap("execution", execute),
        Gap("verification", verify),
    ]
    if not actions:
        return Grounds([], [*(_investigation(look) if dossier.alert else ()), *steps])
    action = next(filter(awaits_verdict, actions), leading(actions) or actions[-1])
    if action.verification.status is Verdict.VERIFIED and stage_of(dossier).stage is Phase.COMPLETED:
        assert action.verification.tool_call_id
        return Grounds([action.action_id, action.verification.tool_call_id], [])
    if not awaits_verdict(action):
        failed = action.verification.status is Verdict.FAILED
        return Grounds([], [Gap("verification" if failed else "execution", _HAND_OVER)])
    done = {Status.PENDING_APPROVAL: 1, Status.EXECUTED: 3}.get(action.status, 2)
    return Grounds([], steps[done:])


def _investigation(look: Evidence | None) -> list[Gap]:
    steps = [Gap("query", Step.QUERY.call), Gap("inspection", Step.INSPECT.call)]
    return steps[SNAPSHOT_STEPS.index(look.tool) + 1 :] if look else steps


def _last_look(dossier: Dossier) -> Evidence | None:
    alert = dossier.alert
    looks = (each for each in reversed(dossier.evidence) if each.tool in SNAPSHOT_STEPS)
    return next((each for each in looks if alert and each.collected_at >= alert.opened_at), None)


def _actions_at_issue(dossier: Dossier) -> list[JudgedAction]:
    """What was over before an alert opened or reopened the incident says nothing of it now."""
    alert = dossier.alert
    return [
        action
        for action in dossier.remedies
        if not alert or awaits_verdict(action) or action.judged_at >= alert.opened_at
    ]
