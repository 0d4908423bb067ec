"""Decides whether the stored records support an agent's conclusion. Pure. It never reads the summary."""

from typing import NamedTuple

from cyberguard.gateway.agent import response
from cyberguard.gateway.dossier import Dossier, JudgedAction
from cyberguard.gateway.guardian.decisions import awaits_verdict
from cyberguard.gateway.records import SNAPSHOT_STEPS, Evidence, Finding, Outcome, Step, Verdict
from cyberguard.gateway.stages import StageName, newest_that_may_apply, stage_of
from cyberguard.protocol import Status

_HAND_OVER = f"conclude with the outcome {Outcome.NEEDS_OPERATOR}"


class MissingStep(NamedTuple):
    missing: str
    next: str


class Support(NamedTuple):
    rests_on: list[str]
    missing_steps: list[MissingStep]
    """What is missing, in the order in which it can be supplied."""


def support_for(outcome: Outcome, dossier: Dossier) -> Support:
    stage, metric_step = stage_of(dossier).stage, dossier.last_metric_step
    actions = _actions_at_issue(dossier)
    if outcome is Outcome.RESOLVED:
        return _resolved(dossier, metric_step, actions)
    if outcome is Outcome.FALSE_ALARM and not dossier.alert:
        return Support([], [MissingStep("alert", _HAND_OVER)])
    if outcome is Outcome.FALSE_ALARM:
        if missing_steps := _investigation(metric_step):
            return Support([], missing_steps)
        assert metric_step
        if metric_step.reason != Finding.NO_BREACH or stage is not StageName.CLEARED:
            return Support([], [MissingStep("no_breach", _HAND_OVER)])
        return Support([metric_step.tool_call_id], [])
    if actions:
        return Support([action.action_id for action in actions], [])
    if not dossier.alert:
        return Support([], [MissingStep("proposal", response.PROPOSE)])
    return Support([metric_step.tool_call_id] if metric_step else [], _investigation(metric_step))


def _resolved(dossier: Dossier, metric_step: Evidence | None, actions: list[JudgedAction]) -> Support:
    """`resolved` needs a completed incident, with no action still open."""
    propose, execute, verify = response.PROPOSE, response.EXECUTE, response.VERIFY
    if dossier.alert:
        propose, execute, verify = Step.PROPOSE.call, Step.ROLL_BACK.call, Step.VERIFY.call
    steps = [
        MissingStep("proposal", propose),
        MissingStep("approval", f"wait until a person has approved it, then {execute}"),
        MissingStep("execution", execute),
        MissingStep("verification", verify),
    ]
    if not actions:
        return Support([], [*(_investigation(metric_step) if dossier.alert else ()), *steps])
    action = next(filter(awaits_verdict, actions), newest_that_may_apply(actions) or actions[-1])
    if action.verification.status is Verdict.VERIFIED and stage_of(dossier).stage is StageName.COMPLETED:
        assert action.verification.tool_call_id
        return Support([action.action_id, action.verification.tool_call_id], [])
    if not awaits_verdict(action):
        failed = action.verification.status is Verdict.FAILED
        return Support([], [MissingStep("verification" if failed else "execution", _HAND_OVER)])
    done = {Status.PENDING_APPROVAL: 1, Status.EXECUTED: 3}.get(action.status, 2)
    return Support([], steps[done:])


def _investigation(metric_step: Evidence | None) -> list[MissingStep]:
    steps = [MissingStep("query", Step.QUERY.call), MissingStep("inspection", Step.INSPECT.call)]
    return steps[SNAPSHOT_STEPS.index(metric_step.tool) + 1 :] if metric_step else steps


def _actions_at_issue(dossier: Dossier) -> list[JudgedAction]:
    """The incident's actions, without those that ended before an alert opened or reopened it."""
    alert = dossier.alert
    return [
        action
        for action in dossier.remedies
        if not alert or awaits_verdict(action) or action.judged_at >= alert.opened_at
    ]
