from datetime import timedelta

import pytest
from msgspec.structs import asdict, replace

from cyberguard.gateway.dossier import AuditState, Dossier, EvidenceState, JudgedAction
from cyberguard.gateway.evidence import VerificationState
from cyberguard.gateway.records import Alert, Step, Verdict
from cyberguard.gateway.stages import stage_of
from cyberguard.protocol import Status
from tests.cyberguard.gateway.test_recovery import ACTION, AT, KEPT

OPENED = 10


def at(minute):
    return AT + timedelta(minutes=minute)


def look(finding, minute):
    return replace(KEPT, tool=Step.INSPECT, verdict=None, reason=finding, collected_at=at(minute))


def action(status, minute, verdict=None, backend="kubernetes"):
    standing = (
        VerificationState(Verdict(verdict), observed_at=at(minute)) if verdict else VerificationState("pending")
    )
    changes = {"status": Status(status), "updated_at": at(minute)}
    changes["proposal"] = replace(ACTION.proposal, binding=replace(ACTION.proposal.binding, backend=backend))
    return JudgedAction(**asdict(ACTION) | changes, verification=standing)


CASES = {
    "nothing yet": ([], [], "alert_received"),
    "queried": ([look("collected", 11)], [], "investigation"),
    "no data": ([look("no_series", 11)], [], "investigation"),
    "a breach": ([look("breach", 11)], [], "proposal"),
    "healthy after all": ([look("breach", 11), look("no_breach", 12)], [], "cleared"),
    "healthy metrics complete nothing": ([look("no_breach", 13)], [action("executed", 12)], "recovery_check"),
    "nor does a simulation": ([], [action("executed", 12, "verified", "simulation")], "alert_received"),
    "nor one action of two": ([], [action("approved", 11), action("executed", 12, "verified")], "remediation"),
    "nothing hides an unknown write": (
        [],
        [action("execution_unknown", 11), action("approved", 12)],
        "blocked",
    ),
    "a new proposal clears no block": ([], [action("denied", 11), action("pending_approval", 12)], "blocked"),
    "unless it was reopened": ([], [action("denied", 9), action("pending_approval", 12)], "approval"),
    "its approval does": ([], [action("denied", 11), action("approved", 12)], "remediation"),
    "a second try was denied": ([], [action("executed", 11, "failed"), action("denied", 12)], "blocked"),
    "and then the first recovered": (
        [],
        [action("executed", 13, "verified"), action("denied", 12)],
        "completed",
    ),
    "reopened after a look": ([look("no_breach", 9)], [], "alert_received"),
    "reopened after completion": ([], [action("executed", 9, "verified")], "alert_received"),
    "reopened after a denial": ([], [action("denied", 9)], "alert_received"),
    "reopening hides no unknown write": ([], [action("execution_unknown", 9)], "blocked"),
    "nor an open proposal": ([], [action("pending_approval", 9)], "approval"),
}


@pytest.mark.parametrize(("evidence", "actions", "stage"), CASES.values(), ids=CASES)
def test_the_stage_of_an_incident_with_an_alert(evidence, actions, stage):
    alert = Alert(
        **dict.fromkeys(Alert.__struct_fields__) | {"opened_at": at(OPENED), "target": "shop/payments"}
    )
    dossier = Dossier(AuditState("valid"), EvidenceState("valid"), evidence, [], actions, alert)
    assert stage_of(dossier).stage == stage
