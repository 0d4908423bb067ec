"""A completed rollback with no cluster behind it, written with the services' own types and keys."""

from contextlib import closing
from datetime import timedelta

from msgspec import to_builtins
from msgspec.structs import asdict, replace

from cyberguard import chain
from cyberguard.alerts import AlertState
from cyberguard.clock import Clock
from cyberguard.executor import lifecycle
from cyberguard.executor.backends.base import Applied, Plan
from cyberguard.executor.backends.revisions import caveats
from cyberguard.executor.ledger import Ledger
from cyberguard.gateway.guardian.investigation import MetricSnapshot
from cyberguard.gateway.prometheus import Sample
from cyberguard.gateway.records import Alert, Finding, Step, open_log
from cyberguard.kube import Change
from cyberguard.protocol import ApprovalRequest, ProposalRequest
from tests.bench.seeding import observation
from tests.cyberguard.gateway.test_recovery import ACTION, APPROVED, AT, SEEN
from tests.cyberguard.services import ALERT, SECRET

CHANGES = [Change("spec.containers[payments].image", "payments:bad", "payments:good")]


def seed_outage(folder):
    now, proposal = Clock().now(), ACTION.proposal
    plan = Plan(
        replace(
            proposal.binding, request=APPROVED | {"changes": to_builtins(CHANGES), "caveats": caveats({}, {})}
        )
    )
    request = ProposalRequest(**{name: asdict(proposal)[name] for name in ProposalRequest.__struct_fields__})
    events = [lifecycle.propose(request, proposal.action_id, plan.binding, now)]
    action = lifecycle.advance(None, events[-1], "")
    events.append(
        lifecycle.approve(action, ApprovalRequest(action.proposal_sha256, "tester"), timedelta(1), now)
    )
    events.append(lifecycle.dispatch(action := lifecycle.advance(action, events[-1], ""), plan, None, now))
    events.append(lifecycle.settle(lifecycle.advance(action, events[-1], ""), 1, Applied({}), now))

    alert = Alert(
        incident_id=proposal.incident_id,
        fingerprint="a1",
        starts_at=AT,
        ends_at=None,
        state=AlertState.FIRING,
        labels=ALERT["labels"],
        annotations={},
        received_at=AT,
        target=proposal.target,
        opened_at=AT,
    )
    snapshot = MetricSnapshot(
        target=proposal.target, template_sha256="bad", signal=SEEN.signal, taken_at=AT, result=Sample(90, 0.0)
    )
    verification = replace(observation(events[0]), tool=Step.VERIFY, source=to_builtins(SEEN))
    inspection = replace(
        verification,
        tool_call_id="call-inspection",
        tool=Step.INSPECT,
        verdict=None,
        reason=Finding.BREACH,
        source=to_builtins(snapshot),
    )
    with (
        closing(Ledger(folder / "executor", chain.Key(SECRET["AUDIT_HMAC_KEY"])).log) as ledger,
        closing(open_log(folder / "gateway", chain.Key(SECRET["EVIDENCE_HMAC_KEY"]))) as log,
    ):
        ledger.append(*events)
        log.append(alert, inspection, verification)
