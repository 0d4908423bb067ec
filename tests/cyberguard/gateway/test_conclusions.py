"""What bears a conclusion out, from written records; and what a real gateway does when nothing does."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import pytest
from msgspec.structs import asdict

from cyberguard.gateway.agent.concluding import status_of
from cyberguard.gateway.agent.support import support_for
from cyberguard.gateway.dossier import AuditState, Dossier, EvidenceState, JudgedAction
from cyberguard.gateway.evidence import VerificationState
from cyberguard.gateway.records import ConclusionStatus, Outcome, Step, Verdict
from cyberguard.protocol import Status
from tests.cyberguard.gateway.test_recovery import ACTION, AT

EARLIER = AT - timedelta(hours=1)
ALERT = SimpleNamespace(opened_at=AT, target="shop/payments")
ALL = ["query", "inspection", "proposal", "approval", "execution", "verification"]


def look(tool, reason, at=AT):
    return SimpleNamespace(tool=tool, reason=reason, collected_at=at, tool_call_id="call-look")


def action(status, verdict="not_applicable", at=AT):
    standing = VerificationState(verdict, tool_call_id="call-verify")
    return JudgedAction(**asdict(ACTION) | {"status": Status(status), "updated_at": at}, verification=standing)


QUERIED, BREACH = look(Step.QUERY, "collected"), look(Step.INSPECT, "breach")
HEALTHY, VERIFIED = look(Step.INSPECT, "no_breach"), action("executed", Verdict.VERIFIED)
CASES = {
    "nothing was done": ("resolved", [], [], ALL),
    "only queried": ("resolved", [QUERIED], [], ALL[1:]),
    "awaiting approval": ("resolved", [BREACH], [action("pending_approval")], ALL[3:]),
    "an unknown outcome": ("resolved", [BREACH], [action("execution_unknown")], ALL[4:]),
    "not verified": ("resolved", [BREACH], [action("executed", "pending")], ALL[5:]),
    "verification failed": ("resolved", [BREACH], [action("executed", Verdict.FAILED)], ["verification"]),
    "undone": ("resolved", [BREACH], [action("rolled_back")], ["execution"]),
    "verified": ("resolved", [BREACH], [VERIFIED], []),
    "verified, with another open": ("resolved", [], [action("execution_unknown"), VERIFIED], ALL[4:]),
    "verified before it reopened": ("resolved", [], [action("executed", Verdict.VERIFIED, EARLIER)], ALL),
    "no breach": ("false_alarm", [HEALTHY], [], []),
    "a breach": ("false_alarm", [BREACH], [], ["no_breach"]),
    "no data": ("false_alarm", [look(Step.INSPECT, "no_series")], [], ["no_breach"]),
    "a newer query": ("false_alarm", [HEALTHY, QUERIED], [], ["inspection"]),
    "healthy before it reopened": ("false_alarm", [look(Step.INSPECT, "no_breach", EARLIER)], [], ALL[:2]),
    "healthy thanks to a rollback": ("false_alarm", [HEALTHY], [VERIFIED], ["no_breach"]),
    "handing over unseen": ("needs_operator", [], [], ALL[:2]),
    "handing over with no data": ("needs_operator", [look(Step.INSPECT, "no_series")], [], []),
    "handing over a denial": ("needs_operator", [], [action("denied")], []),
}


@pytest.mark.parametrize(("outcome", "evidence", "actions", "missing"), CASES.values(), ids=CASES)
def test_what_a_conclusion_lacks(outcome, evidence, actions, missing):
    dossier = Dossier(AuditState("valid"), EvidenceState("valid"), evidence, [], actions, ALERT)

    rests_on, gaps = support_for(Outcome(outcome), dossier)

    assert [gap.missing for gap in gaps] == missing
    assert missing or rests_on


def test_a_reopened_incident_has_its_own_second_chance():
    earlier = [SimpleNamespace(decision=ConclusionStatus.SENT_BACK, at=EARLIER)]

    assert status_of(False, earlier, EARLIER) is ConclusionStatus.UNSUPPORTED
    assert status_of(False, earlier, AT) is ConclusionStatus.SENT_BACK


@pytest.mark.slow
def test_of_many_at_once_one_is_sent_back_and_trouble_does_not_use_that_up(services):
    def conclude(incident_id="INC-1"):
        body = {"incident_id": incident_id, "outcome": "resolved", "summary": "Done"}
        reply = services.call("gateway", "POST", "/tools/guardian/conclude", json=body).json()
        return reply.get("error") or reply["decision"]

    services.start("gateway")
    assert conclude() == "audit_unavailable"
    services.start("executor", EXECUTION_MODE="simulation").approved()
    assert conclude("INC-2") == "unknown_incident"

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(conclude, ["INC-1"] * 8)) == ["sent_back", *["unsupported"] * 7]

    stored = services.call("gateway", "GET", "/incidents/INC-1").json()["conclusions"]
    assert [each["decision"] for each in stored] == ["sent_back", "unsupported"], "a repeat adds no record"
