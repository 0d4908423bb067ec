"""Long histories, written with the services' own code and keys."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

from cyberguard import chain
from cyberguard.executor import lifecycle
from cyberguard.executor.backends.base import Applied, Plan
from cyberguard.executor.ledger import Ledger
from cyberguard.gateway.records import Evidence, IncidentSeen, Verdict, open_log
from cyberguard.protocol import ApprovalRequest, Binding, ProposalRequest
from tests.cyberguard.services import PROPOSAL, SECRET

_BATCH = 2500
_PLAN = Plan(Binding("identity", "real", "http://127.0.0.1:8101", f"env-{0:032}", {"operation": "disable"}))


def action_events(n, incident_id=None):
    """The four records of one executed action, by default in an incident of its own."""
    now, action = datetime.now(UTC), None
    request = PROPOSAL | {
        "incident_id": incident_id or f"OLD-{n}",
        "idempotency_key": f"old-{n}",
        "target": f"old-{n}",
    }
    events = [lifecycle.propose(ProposalRequest(**request), f"act-{chain.digest(n)[:32]}", _PLAN.binding, now)]
    for decide in (
        lambda a: lifecycle.approve(a, ApprovalRequest(a.proposal_sha256, "operator"), timedelta(1), now),
        lambda a: lifecycle.dispatch(a, _PLAN, None, now),
        lambda a: lifecycle.settle(a, 1, Applied({"outcome": "applied"}), now),
    ):
        action = lifecycle.advance(action, events[-1], "")
        events.append(decide(action))
    return events


def observation(proposal):
    return Evidence(
        tool_call_id=f"call-{proposal.action_id}",
        tool="recovery/metrics",
        incident_id=proposal.incident_id,
        run_id=proposal.run_id,
        scenario_id="lab_identity",
        environment="lab",
        execution="real",
        collected_at=proposal.at,
        began_after=0,
        verdict=Verdict.VERIFIED,
        action_id=proposal.action_id,
        source={},
    )


def seed(folder, records, incident_id=None):
    """As many records in the executor's ledger, and again in the gateway's log."""
    with (
        closing(Ledger(folder / "executor", chain.Key(SECRET["AUDIT_HMAC_KEY"])).log) as ledger,
        closing(open_log(folder / "gateway", chain.Key(SECRET["EVIDENCE_HMAC_KEY"]))) as log,
    ):
        for start in range(0, records // 4, _BATCH):
            actions = [action_events(n, incident_id) for n in range(start, min(start + _BATCH, records // 4))]
            read_up_to = ledger.append(*(event for events in actions for event in events))[-1].sequence
            log.append(
                *(
                    record
                    for proposal, *_ in actions
                    for record in (IncidentSeen(proposal.incident_id, read_up_to), *[observation(proposal)] * 3)
                )
            )
