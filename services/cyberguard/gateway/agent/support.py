"""What the records say for or against an agent's conclusion. Pure: the agent's own words count for nothing."""

from typing import NamedTuple

from cyberguard.gateway.agent import response
from cyberguard.gateway.dossier import Dossier, JudgedAction
from cyberguard.gateway.guardian.decisions import awaits_verdict
from cyberguard.gateway.records import SNAPSHOT_STEPS, Evidence, Finding, Outcome, Step, Verdict
from cyberguard.gateway.stages import Phase, leading, stage_of
from cyberguard.protocol import Status

_ESCALATE = f"conclude with the outcome {Outcome.NEEDS_OPERATOR}"


class Gap(NamedTuple):
    missing: str
    next: str


class Support(NamedTuple):
    rests_on: list[str]
    gaps: list[Gap]
    """What is missing, in the order in which it can be supplied."""


def support_for(outcome: Outcome, dossier: Dossier) -> Support:
    stage, metric_step = stage_of(dossier).stage, _last_metric_step(dossier)
    actions = _actions_at_issue(dossier)
    if outcome is Outcome.RESOLVED:
        return _resolved(dossier, metric_step, actions)
    if outcome is Outcome.FALSE_ALARM and not dossier.alert:
        return Support([], [Gap("alert", _ESCALATE)])
    if outcome is Outcome.FALSE_ALARM:
        if gaps := _investigation(metric_step):
            return Support([], gaps)
        assert metric_step
        if metric_step.reason != Finding.NO_BREACH or stage is not Phase.CLEARED:
            return Support([], [Gap("no_breach", _ESCALATE)])
        return Support([metric_step.tool_call_id], [])
    if actions:
        return Support([action.action_id for action in actions], [])
    if not dossier.alert:
        return Support([], [Gap("proposal", response.PROPOSE)])
    return Support([metric_step.tool_call_id] if metric_step else [], _investigation(metric_step))


def _resolved(dossier: Dossier, metric_step: Evidence | None, actions: list[JudgedAction]) -> Support:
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
        return Support([], [*(_investigation(metric_step) if dossier.alert else ()), *steps])
    action = next(filter(awaits_verdict, actions), leading(actions) or actions[-1])
    if action.verification.status is Verdict.VERIFIED and stage_of(dossier).stage is Phase.COMPLETED:
        assert action.verification.tool_call_id
        return Support([action.action_id, action.verification.tool_call_id], [])
    if not awaits_verdict(action):
        failed = action.verification.status is Verdict.FAILED
        return Support([], [Gap("verification" if failed else "execution", _ESCALATE)])
    done = {Status.PENDING_APPROVAL: 1, Status.EXECUTED: 3}.get(action.status, 2)
    return Support([], steps[done:])


def _investigation(metric_step: Evidence | None) -> list[Gap]:
    steps = [Gap("query", Step.QUERY.call), Gap("inspection", Step.INSPECT.call)]
    return steps[SNAPSHOT_STEPS.index(metric_step.tool) + 1 :] if metric_step else steps


def _last_metric_step(dossier: Dossier) -> Evidence | None:
    alert = dossier.alert
    steps = (each for each in reversed(dossier.evidence) if each.tool in SNAPSHOT_STEPS)
    return next((each for each in steps if alert and each.collected_at >= alert.opened_at), None)


def _actions_at_issue(dossier: Dossier) -> list[JudgedAction]:
    """What was over before an alert opened or reopened the incident says nothing of it now."""
    alert = dossier.alert
    return [
        action
        for action in dossier.remedies
        if not alert or awaits_verdict(action) or action.judged_at >= alert.opened_at
    ]
