"""Actions as text. A proposal's author must not be able to control the terminal, or to forge a line."""

import json
import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import click
import msgspec

from cyberguard.clock import utc
from cyberguard.kube import Change
from cyberguard.operator.reports import Report, Verification
from cyberguard.protocol import Action, Json, Status

_NAME_WIDTH = 20
_GUTTER = "| "
_COLOURS: dict[str, str] = {
    Status.PENDING_APPROVAL: "yellow",
    Status.EXECUTION_UNKNOWN: "yellow",
    Status.ROLLBACK_UNKNOWN: "yellow",
    Status.ABANDONED: "red",
    Status.EXECUTED: "green",
    "verified": "green",
    "inconclusive": "yellow",
    "failed": "red",
}


def visible(text: str) -> str:
    """Spell out every control, direction and invisible character."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def what(action: Action) -> str:
    simulated = " (simulated)" if action.proposal.binding.execution == "simulated" else ""
    return visible(f"{action.proposal.action} on {action.proposal.target}{simulated}")


def outcome(report: Report) -> str:
    """The action's status and, once it has one, its verification."""
    action, verification = report.action, report.verification
    lines = [f"{action.action_id} is {action.status}" + (f": {action.reason}" if action.reason else "")]
    if report.is_in_effect and verification.status not in ("pending", "unknown"):
        lines.append(f"Verification: {_verdict(verification)}")
    return "\n".join(map(visible, lines))


def _verdict(verification: Verification) -> str:
    when = f" at {utc(verification.observed_at)}" if verification.observed_at else ""
    why = verification.detail or verification.reason
    return f"{verification.status}{when}" + (f": {why}" if why else "")


def table(reports: Sequence[Report]) -> str:
    rows = [["ID", "STATUS", "VERIFICATION", "UPDATED", "ACTION", "INCIDENT"]]
    for report in reports:
        action, verdict = report.action, report.verification.status if report.is_in_effect else "-"
        row = [action.action_id, action.status, verdict, utc(action.updated_at), what(action)]
        rows.append([*map(visible, row), action.proposal.incident_id])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]
    for line in lines[1:]:
        line[1:3] = [click.style(cell, fg=_COLOURS.get(cell.rstrip())) for cell in line[1:3]]
    return "\n".join("  ".join(line).rstrip() for line in lines)


def describe(action: Action, verification: Verification | None = None) -> str:
    """Every field that the proposal's digest covers, and then where the action stands."""
    proposal = msgspec.to_builtins(action.proposal) | {"sha256": action.proposal_sha256}
    changes = _take_changes(proposal["binding"]["request"])
    caveats = _take_caveats(proposal["binding"]["request"])
    approval = action.approval
    state = {
        "status": action.status,
        "reason": action.reason,
        "updated": utc(action.updated_at),
        "approver": approval and approval.approver,
        "approval expires": utc(approval.expires_at) if approval and not action.attempt else None,
        "attempt": action.attempt or None,
        "operation_id": action.operation and action.operation.operation_id,
        "receipt": action.receipt,
        "verification": _verdict(verification) if verification else None,
        "verification scope": verification and verification.verification_scope,
    }
    known = {name: value for name, value in state.items() if value is not None}
    sections = [section("Proposal", proposal), section("State", known)]
    if changes:
        sections.append(_difference(changes))
    if caveats:
        lines = (line for caveat in caveats for line in _block(caveat, "  ! ", "yellow"))
        sections.append("\n".join([click.style("What this will not fix", bold=True), *lines, ""]))
    return "\n".join(sections)


def _take_caveats(request: Json) -> list[str]:
    """Remove a list of sentences under `caveats` from a request."""
    found = request.get("caveats")
    is_text = isinstance(found, list) and all(isinstance(each, str) for each in found)
    return list(request.pop("caveats")) if found and is_text else []


def _take_changes(request: Json) -> list[Change]:
    """Remove a template's changes from a request. Anything else of that name stays, as a field."""
    try:
        changes = msgspec.convert(request.get("changes"), list[Change])
    except msgspec.ValidationError:
        return []
    if changes:
        del request["changes"]
    return changes


def _difference(changes: Sequence[Change]) -> str:
    """Values are JSON, so that 1 and "1" differ. A side that is absent has no line."""
    lines = [click.style("Changes to the Pod template", bold=True)]
    for change in changes:
        lines += _block(change.path, "  @ ")
        for value, sign, colour in ((change.before, "-", "red"), (change.after, "+", "green")):
            if value is not None:
                lines += _block(json.dumps(value, indent=2), f"    {sign} ", colour)
    return "\n".join(lines) + "\n"


def section(title: str, fields: Mapping[str, object]) -> str:
    return "\n".join([click.style(title, bold=True), *_fields(fields, "  ")]) + "\n"


def _fields(fields: Mapping[str, object], indent: str) -> Iterator[str]:
    for name, value in fields.items():
        head = indent + visible(name)
        if isinstance(value, list) and value:
            are_lines = all(isinstance(item, str) for item in value)
            value = "\n".join(value) if are_lines else {f"[{i}]": item for i, item in enumerate(value)}
        if isinstance(value, dict) and value:
            yield click.style(head, dim=True)
            yield from _fields(value, indent + "  ")
            continue
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        head, shown = head.ljust(_NAME_WIDTH), visible(text)
        if "\n" not in text and (" " not in text or len(head) + len(shown) < _columns()):
            yield f"{click.style(head, dim=True)} {shown}"
        else:
            yield click.style(head.rstrip(), dim=True)
            yield from _block(text, f"{indent}  {_GUTTER}")


def _block(text: str, gutter: str, colour: str | None = None) -> Iterator[str]:
    """Wrap text and put the gutter before each line, so that no line of it can look like a field."""
    width = max(_columns() - len(gutter), 20)
    for line in text.removesuffix("\n").split("\n"):
        for part in textwrap.wrap(visible(line), width, drop_whitespace=False) or [""]:
            yield click.style(gutter, fg=colour, dim=not colour) + click.style(part, fg=colour)


def _columns() -> int:
    return shutil.get_terminal_size().columns
