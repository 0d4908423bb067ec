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
from cyberguard.operator import display
from cyberguard.operator.desk import Desk, at_desk
from cyberguard.operator.remote import Refused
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

action_id = click.argument("action_id", callback=_must_be(Id, "an ID as `cyberguard actions list` shows it"))
approver = click.option(
    "--approver",
    default=getpass.getuser,
    callback=_must_be(Name, "a name on one line"),
    help="Who decides, for the ledger.  [default: your login name]",
)
reason = click.option("--reason", callback=_prose, help="Why, for the ledger.")
attempt = click.option("--attempt", type=click.IntRange(1), help="Do not ask, and act only on this attempt.")


@click.group(
    "actions", epilog="Exit codes: 0 done, 1 refused or declined, 2 bad usage, 3 the outcome is unknown."
)
def main() -> None:
    """List, approve and settle actions, as their operator.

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
@at_desk
def list_actions(desk: Desk, status: str | None, limit: int) -> None:
    """List actions, newest first."""
    page = desk.executor.get("/actions", _Page, status=status, limit=_PAGE)
    actions = page.actions
    while page.next_before and len(actions) <= limit:
        page = desk.executor.get("/actions", _Page, status=status, limit=_PAGE, before=page.next_before)
        actions += page.actions
    nothing = f"No action is {status}." if status else "No action has been proposed."
    desk.report(actions[:limit], display.table(actions[:limit]) if actions else nothing)
    if len(actions) > limit:
        click.echo(f"These are the newest {limit}; a higher --limit shows more.", err=True)


@main.command()
@action_id
@at_desk
def show(desk: Desk, action_id: str) -> None:
    """Show an action's whole proposal, and where it stands."""
    action = desk.action(action_id)
    desk.report(action, display.describe(action).rstrip())


@main.command()
@action_id
@approver
@click.option("--sha256", callback=_digest, help="Do not ask, and approve only the proposal with this digest.")
@at_desk
def approve(desk: Desk, action_id: str, approver: str, sha256: str | None) -> None:
    """Read a proposal, and allow it to be executed once."""
    action = desk.action(action_id)
    if sha256 is None:
        _require(action, {Status.PENDING_APPROVAL}, "approve")
        _ask(desk, action, f"Approve {display.what(action)} as {display.visible(approver)}?", "--sha256")
    request = ApprovalRequest(sha256 or action.proposal.digest(), approver)
    action = desk.as_approver(f"/actions/{action_id}/approve", request, Action)
    assert action.approval
    desk.conclude(action, f"It can be executed once, until {display.utc(action.approval.expires_at)}.")


@main.command()
@action_id
@approver
@reason
@click.option("--yes", is_flag=True, help="Do not ask.")
@at_desk
def deny(desk: Desk, action_id: str, approver: str, reason: str | None, yes: bool) -> None:
    """Refuse a proposal, or withdraw an unused approval."""
    action = desk.action(action_id)
    if not yes:
        _require(action, {Status.PENDING_APPROVAL, Status.APPROVED}, "deny")
        _ask(desk, action, f"Deny {display.what(action)}, for good?", "--yes")
    denial = Denial(approver, reason, action.proposal_sha256)
    desk.conclude(desk.as_approver(f"/actions/{action_id}/deny", denial, Action))


@main.command()
@action_id
@at_desk
def execute(desk: Desk, action_id: str) -> None:
    """Execute an approved action. A repeat only reads."""
    _settled(desk, desk.executor.post(f"/actions/{action_id}/execute", {}, Action), Status.EXECUTED)


@main.command()
@action_id
@at_desk
def reconcile(desk: Desk, action_id: str) -> None:
    """Learn an unknown outcome by reading the target."""
    action = desk.executor.post(f"/actions/{action_id}/reconcile", {}, Action)
    _settled(desk, action, action.status)


@main.command()
@action_id
@approver
@reason
@attempt
@at_desk
def cancel(desk: Desk, action_id: str, approver: str, reason: str | None, attempt: int | None) -> None:
    """Make sure that an unsettled attempt can never apply."""
    attempt = attempt or _shown_attempt(desk, action_id, UNSETTLED, "cancel")
    action = desk.as_approver(f"/actions/{action_id}/cancel", Intervention(attempt, approver, reason), Action)
    if action.status is (Status.EXECUTED if attempt == 1 else Status.ROLLED_BACK):
        desk.conclude(action, "It was too late to cancel: that attempt had applied.", 1)
    _settled(desk, action, action.status)


@main.command()
@action_id
@click.option("--finding", required=True, callback=_prose, help="What you found at the target, for the ledger.")
@approver
@attempt
@at_desk
def resolve(desk: Desk, action_id: str, finding: str, approver: str, attempt: int | None) -> None:
    """Cancel an attempt, or failing that, abandon it.

    An abandoned attempt frees its target, and may still apply.
    """
    attempt = attempt or _shown_attempt(desk, action_id, UNSETTLED, "resolve")
    action = desk.as_approver(
        f"/actions/{action_id}/resolve", Resolution(attempt, approver, finding=finding), Action
    )
    desk.conclude(action)


@main.command()
@action_id
@approver
@reason
@attempt
@at_desk
def rollback(desk: Desk, action_id: str, approver: str, reason: str | None, attempt: int | None) -> None:
    """Undo an executed action."""
    attempt = attempt or _shown_attempt(desk, action_id, {Status.EXECUTED}, "undo")
    action = desk.as_approver(f"/actions/{action_id}/rollback", Intervention(attempt, approver, reason), Action)
    _settled(desk, action, Status.ROLLED_BACK)


@main.command("reset-witness")
@click.option("--reason", required=True, callback=_prose, help="Why the records are gone, for the ledger.")
@approver
@click.option("--head", callback=_digest, help="Do not ask, and reset only a witness that stands at this MAC.")
@at_desk
def reset_witness(desk: Desk, reason: str, approver: str, head: str | None) -> None:
    """Accept a ledger that was restored from an older copy."""
    seen = desk.gateway.get("/audit/witness", _Witnessed)
    if not seen.length:
        raise Refused("the gateway has witnessed nothing, so there is nothing to reset")
    if head is None:
        warning = "Lost records may hold dispatches, so a target may have been changed with no record of it.\n"
        shown = f"{display.section('The gateway last saw the ledger at', asdict(seen))}\n{warning}"
        desk.confirm(shown, "Accept a ledger that no longer holds this record?", "--head")
    elif head != seen.head:
        raise Refused(f"the gateway's witness stands at {seen.head}, not at --head")
    request = WitnessResetRequest(seen.length, seen.head, approver, reason)
    reset = desk.as_approver("/audit/witness/reset", request, WitnessReset)
    desk.report(reset, f"The loss of record {reset.length} is on the ledger, and the gateway trusts it again.")


def _require(action: Action, statuses: set[Status], verb: str) -> None:
    if action.status not in statuses:
        raise Refused(f"{action.action_id} is {action.status}, so there is nothing to {verb}")


def _ask(desk: Desk, action: Action, question: str, instead: str) -> None:
    desk.confirm(display.describe(action), question, instead)


def _shown_attempt(desk: Desk, action_id: str, statuses: set[Status], verb: str) -> int:
    action = desk.action(action_id)
    _require(action, statuses, verb)
    is_undo = action.attempt > 1 and action.status is not Status.EXECUTED
    subject = f"{'the undo of ' if is_undo else ''}{display.what(action)}"
    _ask(desk, action, f"{verb.capitalize()} {subject}, at attempt {action.attempt}?", "--attempt")
    return action.attempt


def _settled(desk: Desk, action: Action, wanted: Status) -> None:
    if action.status in UNSETTLED:
        desk.conclude(
            action, "It may still apply. `reconcile` reads again; `cancel` and `resolve` settle it.", 3
        )
    desk.conclude(action, code=0 if action.status is wanted else 1)
