"""`cyberguard actions`.

A decision is tied to what the operator saw: an approval to the proposal's digest, an intervention to its
attempt. A script, which cannot be asked, names that digest or attempt itself.
"""

import getpass
from collections.abc import Callable
from typing import Any

import click
from msgspec import Struct
from msgspec.structs import asdict

from cyberguard.errors import Invalid
from cyberguard.next_steps import NextStep, command
from cyberguard.operator import display, verifying
from cyberguard.operator.remote import Refused
from cyberguard.operator.reports import Report
from cyberguard.operator.session import Session, with_session
from cyberguard.protocol import (
    UNSETTLED,
    Action,
    ApprovalRequest,
    Count,
    Denial,
    Id,
    Intervention,
    Name,
    Prose,
    Resolution,
    Sha256,
    Status,
    WitnessReset,
    WitnessResetRequest,
)
from cyberguard.web.decoding import convert

_PAGE = 100
_NEXT_STEPS_LISTED = 5


class _Page(Struct):
    actions: list[Action]
    next_before: int | None


class _Witnessed(Struct):
    length: Count
    head: Sha256


def _must_be(kind: Any, description: str) -> Callable[[click.Context, click.Parameter, str | None], object]:
    """Check a value before anything is asked or sent."""

    def check(_context: click.Context, _parameter: click.Parameter, value: str | None) -> object:
        try:
            return None if value is None else convert(value, kind, "value")
        except (Invalid, UnicodeError):
            raise click.BadParameter(f"it must be {description}") from None

    return check


_prose = _must_be(Prose, "some text, of at most 4000 characters")
_digest = _must_be(Sha256, "64 lower-case hexadecimal digits")

action_id = click.argument(
    "action_id", callback=_must_be(Id, "an ID from `cyberguard actions list`, or its start")
)
approver = click.option(
    "--approver",
    default=getpass.getuser,
    callback=_must_be(Name, "a name on one line"),
    help="Who decides, for the ledger.  [default: your login name]",
)
reason = click.option("--reason", callback=_prose, help="Why, for the ledger.")
attempt = click.option("--attempt", type=click.IntRange(1), help="Do not ask, and act only on this attempt.")


@click.group(
    "actions",
    epilog="Exit codes: 0 done, 1 refused, declined or failed, 2 bad usage, 3 the outcome is unknown.",
)
def main() -> None:
    """List, approve, execute and verify actions, as their operator.

    An ACTION_ID may be cut short, as long as it stays unique. Every command ends with the next step.

    Secrets and addresses come from CYBERGUARD_* variables or --secrets FILE. A missing secret is asked for.
    """


@main.command("list")
@click.option(
    "--status",
    type=click.Choice([status.value for status in Status]),
    metavar="STATUS",
    help="Only those in this status.",
)
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="At most this many.")
@with_session
def list_actions(session: Session, status: str | None, limit: int) -> None:
    """List actions and their verification, newest first."""
    page = session.executor.get("/actions", _Page, status=status, limit=_PAGE)
    actions = page.actions
    while page.next_before and len(actions) <= limit:
        page = session.executor.get("/actions", _Page, status=status, limit=_PAGE, before=page.next_before)
        actions += page.actions
    reports = list(map(session.report, actions[:limit]))
    text = display.table(reports) + "\n" if reports else "No action has been proposed."
    if status and not reports:
        text = f"No action is {status}."
    for why in {report.verification.detail for report in reports if report.verification.status == "unknown"}:
        text += f"\nThe verification is unknown: {display.visible(str(why))}"
    commands = [report.next_step.command for report in reports if report.next_step.command]
    if reports and not commands:
        text += "\nNone of these needs anything from you."
    session.print([report.as_json() for report in reports], text, *commands[:_NEXT_STEPS_LISTED])
    if len(actions) > limit:
        click.echo(f"These are the newest {limit}; a higher --limit shows more.", err=True)


@main.command()
@action_id
@with_session
def show(session: Session, action_id: str) -> None:
    """Show an action's whole proposal, its status and its verification."""
    report = session.report(session.action(action_id))
    shown = display.describe(report.action, report.verification if report.is_in_effect else None)
    session.print(report.as_json(), f"{shown}\n{report.next_step.advice}", report.next_step.command)


@main.command()
@action_id
@approver
@click.option("--sha256", callback=_digest, help="Do not ask, and approve only the proposal with this digest.")
@with_session
def approve(session: Session, action_id: str, approver: str, sha256: str | None) -> None:
    """Read a proposal, and allow it to be executed once."""
    action = session.action(action_id)
    if sha256 is None:
        _require(action, {Status.PENDING_APPROVAL}, "approve")
        _ask(session, action, f"Approve {display.what(action)} as {display.visible(approver)}?", "--sha256")
    request = ApprovalRequest(sha256 or action.proposal.digest(), approver)
    session.finish(session.report(session.as_approver(f"/actions/{action_id}/approve", request, Action)))


@main.command()
@action_id
@approver
@reason
@click.option("--yes", is_flag=True, help="Do not ask.")
@with_session
def deny(session: Session, action_id: str, approver: str, reason: str | None, yes: bool) -> None:
    """Refuse a proposal, or withdraw an unused approval."""
    action = session.action(action_id)
    if not yes:
        _require(action, {Status.PENDING_APPROVAL, Status.APPROVED}, "deny")
        _ask(session, action, f"Deny {display.what(action)} permanently?", "--yes")
    denial = Denial(approver, reason, action.proposal_sha256)
    session.finish(session.report(session.as_approver(f"/actions/{action_id}/deny", denial, Action)))


@main.command()
@action_id
@with_session
def execute(session: Session, action_id: str) -> None:
    """Execute an approved action. A repeat only reads."""
    _settled(session, session.executor.post(f"/actions/{action_id}/execute", {}, Action), Status.EXECUTED)


@main.command()
@action_id
@with_session
def reconcile(session: Session, action_id: str) -> None:
    """Learn an unknown outcome by reading the target."""
    action = session.executor.post(f"/actions/{action_id}/reconcile", {}, Action)
    advice = "Its outcome is still unknown, so it may still apply. Cancel it to make sure that it cannot."
    _settled(session, action, action.status, NextStep(advice, command("cancel", action_id)))


@main.command()
@action_id
@click.option(
    "--wait",
    type=click.IntRange(0, 86_400),
    default=900,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for a Deployment's rollout and its new samples.",
)
@with_session
def verify(session: Session, action_id: str, wait: int) -> None:
    """Have the gateway check that an executed action had its effect.

    For an account, it tries to log in. For a Deployment, it waits for the rollout and for healthy samples;
    if you interrupt that, the next `verify` carries on. Exit codes: 0 verified, 1 failed, 3 inconclusive.
    """

    def waiting_for(detail: str) -> None:
        if not session.as_json:
            click.echo(f"Waiting: {display.visible(detail)}", err=True)

    action = session.action(action_id)
    _require(action, {Status.EXECUTED}, "verify")
    if (backend := action.proposal.binding.backend) == "identity":
        verifying.probe_accounts(session.gateway, action)
    elif backend != "kubernetes":
        raise Refused(f"the gateway cannot observe an action of the {display.visible(backend)} backend")
    elif session.verification(action, session.gateway).status != "verified":  # a completed incident stays so
        verifying.await_recovery(session.gateway, action, wait, waiting_for)
    action = session.action(action_id)
    report = Report.of(action, session.verification(action, session.gateway))
    session.finish(report, {"verified": 0, "failed": 1}.get(report.verification.status, 3))


@main.command()
@action_id
@approver
@reason
@attempt
@with_session
def cancel(session: Session, action_id: str, approver: str, reason: str | None, attempt: int | None) -> None:
    """Make sure that an unconfirmed write can no longer apply."""
    attempt = attempt or _shown_attempt(session, action_id, UNSETTLED, "cancel")
    action = session.as_approver(
        f"/actions/{action_id}/cancel", Intervention(attempt, approver, reason), Action
    )
    if action.status is (Status.EXECUTED if attempt == 1 else Status.ROLLED_BACK):
        session.finish(session.report(action), 1, "It was too late to cancel: that attempt had applied.")
    advice = "It may still apply. Cancel again once the target answers, or record what you find there."
    resolving = NextStep(advice, f"{command('resolve', action_id)} --finding TEXT")
    _settled(session, action, action.status, resolving)


@main.command()
@action_id
@click.option("--finding", required=True, callback=_prose, help="What you found at the target, for the ledger.")
@approver
@attempt
@with_session
def resolve(session: Session, action_id: str, finding: str, approver: str, attempt: int | None) -> None:
    """Cancel an attempt, or failing that, abandon it.

    An abandoned attempt frees its target, and may still apply.
    """
    attempt = attempt or _shown_attempt(session, action_id, UNSETTLED, "resolve")
    action = session.as_approver(
        f"/actions/{action_id}/resolve", Resolution(attempt, approver, finding=finding), Action
    )
    session.finish(session.report(action))


@main.command()
@action_id
@approver
@reason
@attempt
@with_session
def rollback(session: Session, action_id: str, approver: str, reason: str | None, attempt: int | None) -> None:
    """Undo an executed action."""
    attempt = attempt or _shown_attempt(session, action_id, {Status.EXECUTED}, "undo")
    action = session.as_approver(
        f"/actions/{action_id}/rollback", Intervention(attempt, approver, reason), Action
    )
    _settled(session, action, Status.ROLLED_BACK)


@main.command("reset-witness")
@click.option("--reason", required=True, callback=_prose, help="Why the records are gone, for the ledger.")
@approver
@click.option("--head", callback=_digest, help="Do not ask, and reset only if the gateway last saw this MAC.")
@with_session
def reset_witness(session: Session, reason: str, approver: str, head: str | None) -> None:
    """Accept a ledger that was restored from an older copy."""
    seen = session.gateway.get("/audit/witness", _Witnessed)
    if not seen.length:
        raise Refused("the gateway has seen no ledger record, so there is nothing to reset")
    if head is None:
        warning = "Lost records may describe writes, so a target may have been changed with no record of it.\n"
        shown = f"{display.section('The gateway last saw the ledger at', asdict(seen))}\n{warning}"
        session.confirm(shown, "Accept a ledger that no longer holds this record?", "--head")
    elif head != seen.head:
        raise Refused(f"the gateway last saw the MAC {seen.head}, not the one in --head")
    request = WitnessResetRequest(seen.length, seen.head, approver, reason)
    reset = session.as_approver("/audit/witness/reset", request, WitnessReset)
    text = f"The loss of record {reset.length} is recorded, and the gateway trusts the ledger again."
    session.print(reset, text, "cyberguard actions list")


def _require(action: Action, statuses: set[Status], verb: str) -> None:
    if action.status not in statuses:
        raise Refused(f"{action.action_id} is {action.status}, so there is nothing to {verb}")


def _ask(session: Session, action: Action, question: str, instead: str) -> None:
    session.confirm(display.describe(action), question, instead)


def _shown_attempt(session: Session, action_id: str, statuses: set[Status], verb: str) -> int:
    action = session.action(action_id)
    _require(action, statuses, verb)
    is_undo = action.attempt > 1 and action.status is not Status.EXECUTED
    subject = f"{'the undo of ' if is_undo else ''}{display.what(action)}"
    _ask(session, action, f"{verb.capitalize()} {subject}, at attempt {action.attempt}?", "--attempt")
    return action.attempt


def _settled(session: Session, action: Action, wanted: Status, otherwise: NextStep | None = None) -> None:
    """Finish by whether the attempt ended as wanted. `otherwise` is the next step if it has not ended."""
    if action.status in UNSETTLED:
        session.finish(session.report(action), 3, step=otherwise)
    session.finish(session.report(action), 0 if action.status is wanted else 1)
