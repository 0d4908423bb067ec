"""Has the gateway verify an action, with the tool that suits the action's backend."""

import time
from collections.abc import Callable

from msgspec import Struct

from cyberguard.operator.remote import Refused, Remote
from cyberguard.protocol import Action

_SECONDS_PER_CALL = 10


class _Evidence(Struct):
    action_id: str | None
    detail: str | None


class _Recovery(Struct):
    in_progress: bool
    evidence: _Evidence


def probe_accounts(gateway: Remote, action: Action) -> None:
    request = {
        "incident_id": action.proposal.incident_id,
        "run_id": action.proposal.run_id,
        "scenario_id": "lab_identity",
        "arguments": {"action_id": action.action_id},
    }
    _check_subject(gateway.post("/tools/recovery/metrics", request, _Evidence), action)


def await_recovery(gateway: Remote, action: Action, seconds: float, waiting_for: Callable[[str], None]) -> None:
    """Ask again until waiting can change nothing more, or the time is up. The gateway keeps the progress."""
    deadline, wait, last_detail = time.monotonic() + seconds, 0.0, None
    while True:
        request = {"incident_id": action.proposal.incident_id, "wait_seconds": wait}
        try:
            recovery = gateway.post("/tools/guardian/verify_deployment_recovery", request, _Recovery)
        except Refused as refused:
            if refused.error == "already_completed":  # an agent may be verifying too
                return
            raise
        _check_subject(recovery.evidence, action)
        if not recovery.in_progress or (left := deadline - time.monotonic()) <= 0:
            return
        if (detail := recovery.evidence.detail) and detail != last_detail:
            waiting_for(last_detail := detail)
        wait = min(left, _SECONDS_PER_CALL, gateway.timeout / 2)


def _check_subject(evidence: _Evidence, action: Action) -> None:
    if evidence.action_id != action.action_id:
        raise Refused("the gateway verifies an incident's latest rollback, and this action is an earlier one")
