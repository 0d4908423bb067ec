"""What an operator should do next about an action. The commands and the console both show this. Pure."""

from cyberguard.clock import utc
from cyberguard.protocol import UNSETTLED, Action, Message, Status


class NextStep(Message):
    advice: str
    command: str | None = None


def command(verb: str, action_id: str) -> str:
    return f"cyberguard actions {verb} {action_id}"


def next_step(action: Action, verification: str) -> NextStep:
    """`verification` is the status that the gateway gives the action's verification."""
    advice, verb = _of_executed(action, verification) if action.status is Status.EXECUTED else _of_other(action)
    return NextStep(advice, verb and command(verb, action.action_id))


def _of_other(action: Action) -> tuple[str, str | None]:
    if action.status is Status.PENDING_APPROVAL:
        return "It awaits a decision: approve it, or deny it.", "approve"
    if action.status is Status.APPROVED:
        assert action.approval
        until = utc(action.approval.expires_at)
        return f"It can be executed once, before {until} and before the executor stops.", "execute"
    if action.status in UNSETTLED:
        return "It may still apply. `reconcile` looks it up again; `cancel` and `resolve` end it.", "reconcile"
    if action.status is Status.ROLLED_BACK:
        return "It has been undone. Nothing is left to do.", None
    return "It changed nothing. If it is still needed, have it proposed again.", None


def _of_executed(action: Action, verification: str) -> tuple[str, str | None]:
    if action.proposal.binding.execution == "simulated":
        return "It was only simulated, so there is no effect to verify.", None
    if verification == "verified":
        return "Its effect is verified. Nothing is left to do.", None
    if verification == "failed":
        return (
            "It did not have its effect. Fix the cause and verify again, or have another action proposed.",
            "verify",
        )
    if verification == "inconclusive":
        return "Its verification has no verdict yet.", "verify"
    return "It has applied. Only a verification shows whether it had its effect.", "verify"
