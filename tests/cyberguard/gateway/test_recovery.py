"""Judging a rollback, deciding what a call did, and binding a completion, from written observations."""

from datetime import UTC, datetime
from itertools import product

import msgspec
import pytest
from msgspec.structs import replace

from cyberguard import kube
from cyberguard.errors import Unavailable
from cyberguard.gateway import evidence
from cyberguard.gateway.guardian.decisions import Decided, decide
from cyberguard.gateway.guardian.recovery import completion
from cyberguard.gateway.policy import Signal
from cyberguard.gateway.prometheus import Sample, Series
from cyberguard.gateway.records import Evidence, Verdict
from cyberguard.gateway.rollouts import Rollout, rollout_of
from cyberguard.gateway.verifiers.kubernetes import Recovery, carry_over, judge, samples_to_judge
from cyberguard.protocol import Action, Binding, Proposal, Status
from cyberguard.store import Stored

AT = datetime(2026, 3, 1, tzinfo=UTC)
APPROVED = {"cluster": "lab", "namespace": "shop", "name": "payments", "uid": "u1", "changes": []}
APPROVED |= {"from_sha256": "bad", "to_sha256": "good", "to_revision": 1}
ACTION = Action(
    action_id="act-1",
    status=Status.EXECUTED,
    attempt=1,
    proposal_sha256="",
    updated_at=AT,
    head="head-1",
    proposal=Proposal(
        incident_id="INC-1",
        run_id="run-1",
        action="rollback_deployment",
        target="shop/payments",
        reason="it fails",
        idempotency_key="key",
        action_id="act-1",
        binding=Binding("kubernetes", "real", "https://127.0.0.1:1", "ca-1", APPROVED),
    ),
)
ROLLOUT = Rollout(
    uid="u1", generation=3, template_sha256="good", replicas=2, progress="complete", pods=["a", "b"]
)
ROLLING = replace(ROLLOUT, progress="incomplete")


def samples(*values, start=101):
    return [Sample(start + index, value) for index, value in enumerate(values)]


GOOD = samples(1, 0.95, 1)
SEEN = Recovery(
    attempt=1,
    target="shop/payments",
    environment_id="ca-1",
    signal=Signal(query="max(x)", series="x", at_least=0.95, max_age_seconds=30),
    rollout=ROLLOUT,
    rollout_seen_at=100,
    series=[Series("a", GOOD), Series("b", GOOD)],
    series_read_at=104,
    evaluations=GOOD,
    rollout_after=ROLLOUT,
)


def pod_b(*series):
    return {"series": [Series("a", GOOD), *(Series("b", each) for each in series)]}


CASES = {
    "both signals": ({}, "verified recovered"),
    "it failed before the rollout": (pod_b(samples(0, 0, 1, 1, 1, start=99)), "verified recovered"),
    "an old Pod failed": ({"series": [*SEEN.series, Series("old", samples(0))]}, "verified recovered"),
    "deleted": ({"rollout": None}, "failed deployment_gone"),
    "recreated": ({"rollout": replace(ROLLOUT, uid="u2")}, "failed deployment_gone"),
    "another template": ({"rollout": replace(ROLLOUT, template_sha256="bad")}, "failed template_changed"),
    "zero replicas": ({"rollout": replace(ROLLOUT, replicas=0, pods=[])}, "failed no_replicas"),
    "still rolling": ({"rollout": ROLLING}, "inconclusive rollout_incomplete"),
    "stalled, with no new condition": ({"rollout": ROLLING, "series_read_at": 761}, "failed rollout_failed"),
    "an old Pod that is slow to end": (
        {"rollout": replace(ROLLOUT, progress="terminating"), "series_read_at": 761},
        "inconclusive rollout_incomplete",
    ),
    "past its deadline": ({"rollout": replace(ROLLOUT, progress="failed")}, "failed rollout_failed"),
    "undone meanwhile": ({"rollout_after": replace(ROLLOUT, template_sha256="bad")}, "failed template_changed"),
    "one failing sample": (pod_b(samples(1, 0.94, 1, 1, 1)), "failed metric_failing"),
    "a failure beside a gap": ({"series": [Series("b", samples(0))]}, "failed metric_failing"),
    "the query fails": ({"evaluations": samples(1, 0, 1)}, "failed metric_failing"),
    "the query includes the outage": (
        {"evaluations": samples(0, 0, 0), "query_window_seconds": 3},
        "inconclusive outage_in_window",
    ),
    "the query fails after its window": (
        {"evaluations": samples(0, 0, 0), "query_window_seconds": 2.5},
        "failed metric_failing",
    ),
    "a Pod's series includes the outage": (
        pod_b(samples(0, 1, 1)) | {"series_window_seconds": 1},
        "inconclusive outage_in_window",
    ),
    "it has passed since": (pod_b(samples(0, 1, 1, 1)) | {"series_window_seconds": 1}, "verified recovered"),
    "it fails after its window": (
        pod_b(samples(0, 0, 1, 1, 1)) | {"series_window_seconds": 1},
        "failed metric_failing",
    ),
    "samples from before a failure": ({"failed_at": 101}, "inconclusive too_few_samples"),
    "an upper bound": ({"signal": Signal(query="max(x)", series="x", at_most=0.99)}, "failed metric_failing"),
    "a Pod was replaced": (
        {"rollout_after": replace(ROLLOUT, pods=["a", "c"])},
        "inconclusive deployment_changed",
    ),
    "a silent Pod": (pod_b(), "inconclusive no_series"),
    "a Pod with two series": (pod_b(GOOD, GOOD), "inconclusive several_series"),
    "samples from before": (pod_b(samples(1, 1, 1, start=98)), "inconclusive stale_sample"),
    "samples that stopped": ({"series_read_at": 134}, "inconclusive stale_sample"),
    "two samples": (pod_b(samples(1, 1)), "inconclusive too_few_samples"),
    "a NaN": (pod_b(samples(1, 1, None, 1, 1)), "inconclusive not_finite"),
    "a ratio that began without traffic": (pod_b(samples(None, 1, 1, 1)), "verified recovered"),
    "no evaluations": ({"evaluations": []}, "inconclusive too_few_samples"),
    "a bad answer": ({"trouble": ("prometheus_warning", "")}, "inconclusive prometheus_warning"),
    "another attempt": ({"attempt": 2}, "inconclusive other_attempt"),
    "another target": ({"target": "bank/payments"}, "inconclusive other_attempt"),
    "another cluster": ({"environment_id": "ca-2"}, "inconclusive environment_changed"),
}


@pytest.mark.parametrize(("changes", "expected"), CASES.values(), ids=CASES)
def test_judging(changes, expected):
    verdict, reason, _ = judge(ACTION, replace(SEEN, **changes))
    assert f"{verdict} {reason}" == expected


CARRIED = {
    "the same rollout": (SEEN, (100, 0)),
    "Prometheus was away": (replace(SEEN, series=[], trouble=("prometheus_unavailable", "")), (100, 0)),
    "a failure starts the count again": (replace(SEEN, **pod_b(samples(0))), (100, 104)),
    "and is remembered": (replace(SEEN, failed_at=102), (100, 102)),
    "no earlier observation": (None, (200, 0)),
    "it was still rolling": (replace(SEEN, rollout=ROLLING), (200, 0)),
    "it was undone and redone": (replace(SEEN, rollout=replace(ROLLOUT, generation=1)), (200, 0)),
    "it had other Pods": (replace(SEEN, rollout=replace(ROLLOUT, pods=["a", "c"])), (200, 0)),
    "the clock has stepped back": (replace(SEEN, rollout_seen_at=300), (200, 0)),
}


@pytest.mark.parametrize(("previous", "times"), CARRIED.values(), ids=CARRIED)
def test_what_an_observation_takes_over_from_the_last(previous, times):
    assert carry_over(previous, replace(SEEN, series_read_at=200)) == times


def test_samples_a_minute_apart_count_though_only_the_newest_is_fresh():
    minutes = [Sample(at, 1) for at in (90, 150, 210, 270, 330)]
    found = [Series("a", minutes), Series("a", minutes[:1]), Series("b", samples(0, 0, start=98))]
    kept = samples_to_judge([*found, Series("old", minutes)], replace(SEEN, series_read_at=335))
    assert kept == [Series("a", minutes[2:]), Series("b", [Sample(99, 0)])]


def pod(name, owner, phase="Running", **metadata):
    owners = [{"uid": owner, "controller": True}]
    return {
        "metadata": {"name": name, "uid": name, "ownerReferences": owners} | metadata,
        "status": {"phase": phase},
    }


def missed_deadline(at):
    condition = {"type": "Progressing", "reason": "ProgressDeadlineExceeded", "lastUpdateTime": at}
    return {"conditions": [condition], "replicas": 2}


NEW, ENDING = pod("a", "new"), {"deletionTimestamp": "2026-03-01T00:00:00Z"}
ROLLOUTS = {
    "done": ({}, [NEW], "complete"),
    "another owner's Pod": ({}, [NEW, pod("x", "stranger")], "complete"),
    "an evicted Pod": ({}, [NEW, pod("x", "new", "Failed")], "complete"),
    "not yet observed": ({"observedGeneration": 2}, [NEW], "incomplete"),
    "not updated": ({"updatedReplicas": 0}, [NEW], "incomplete"),
    "an old replica": ({"replicas": 2}, [NEW], "incomplete"),
    "not available": ({"availableReplicas": 0}, [NEW], "incomplete"),
    "an old Pod that is terminating": ({}, [NEW, pod("x", "old", **ENDING)], "terminating"),
    "its only Pod is terminating": ({}, [pod("a", "new", **ENDING)], "incomplete"),
    "stuck": (missed_deadline("2026-03-01T00:10:00Z"), [NEW], "failed"),
    "the last rollout was stuck": (missed_deadline("2026-03-01T00:00:00Z"), [NEW], "incomplete"),
}


@pytest.mark.parametrize(("status", "pods", "progress"), ROLLOUTS.values(), ids=ROLLOUTS)
def test_what_counts_as_rolled_out(status, pods, progress):
    def thing(uid, image, **labels):
        template = {"metadata": {"labels": labels}, "spec": {"image": image}}
        spec = {"selector": {}, "template": template, "replicas": 1}
        return {"metadata": {"name": uid, "uid": uid, "generation": 3}, "spec": spec}

    done = {"observedGeneration": 3, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}
    deployment = msgspec.convert(thing("u1", "good") | {"status": done | status}, kube.Deployment)
    sets = [thing("new", "good", **{"pod-template-hash": "1"}), thing("old", "bad")]
    typed = msgspec.convert(sets, list[kube.ReplicaSet]), msgspec.convert(pods, list[kube.Pod])
    assert rollout_of(deployment, *typed, AT).progress == progress


@pytest.mark.parametrize(
    ("before", "after", "decision", "patched"),
    [
        ("approved", "executed", "rolled_back", True),
        ("approved", "execution_rejected", "rejected", False),
        ("approved", "execution_unknown", "unknown", None),
        ("approved", None, "unknown", None),
        ("executed", "executed", "duplicate", False),
        ("executed", None, "duplicate", False),
        ("execution_unknown", "executed", "confirmed_succeeded", False),
        ("abandoned", "executed", "confirmed_succeeded", False),
        ("execution_unknown", "execution_unknown", "unknown", False),
        ("cancelled", "cancelled", "rejected", False),
        # The ledger and the executor's reply contradict each other.
        ("executed", "execution_rejected", "unknown", False),
        ("executed", "approved", "unknown", False),
        ("cancelled", "executed", "unknown", False),
        ("execution_rejected", "executed", "unknown", False),
        ("expired", "executed", "unknown", False),
        ("approved", "rolled_back", "unknown", None),
    ],
)
def test_deciding(before, after, decision, patched):
    assert decide(Status(before), after and Status(after)) == Decided(decision, patched)


def test_no_decision_is_inconsistent_with_patched():
    for before, after in product(Status, [*Status, None]):
        decided = decide(before, after)
        assert (decided.patched is True) == (decided.decision == "rolled_back")
        assert decided.patched is not None or decided.decision == "unknown"


KEPT = Evidence(
    tool_call_id="call-1",
    tool="guardian/verify_deployment_recovery",
    incident_id="INC-1",
    run_id="run-1",
    scenario_id="lab_rollback",
    environment="lab",
    execution="real",
    collected_at=AT,
    began_after=0,
    verdict=Verdict.VERIFIED,
    action_id="act-1",
    action_head="head-1",
    source=msgspec.to_builtins(SEEN),
)
MISBOUND = {
    "another attempt": {"source": KEPT.source | {"attempt": 2}},
    "another target": {"source": KEPT.source | {"target": "bank/payments"}},
    "another action": {"action_id": "act-2"},
    "an earlier state of the action": {"action_head": "head-0"},
    "another verdict": {"verdict": Verdict.FAILED},
}


def test_a_completion_names_its_record_attempt_and_target():
    found = completion(Stored(7, "mac", KEPT), KEPT, ACTION)
    assert msgspec.structs.astuple(found) == (7, "mac", "act-1", 1, "shop/payments")


@pytest.mark.parametrize("changes", MISBOUND.values(), ids=MISBOUND)
def test_a_completion_bound_to_anything_else_is_refused(changes):
    other = replace(KEPT, **changes)
    for read_back, kept in ((other, other), (other, KEPT)):
        with pytest.raises(Unavailable, match="not that of this attempt"):
            completion(Stored(7, "mac", read_back), kept, ACTION)


def test_a_verification_of_another_attempt_completes_nothing():
    stored = [Stored(1, "mac", KEPT)]
    assert evidence.verification_of(ACTION, stored).status == "verified"
    assert evidence.verification_of(replace(ACTION, attempt=2, head="head-2"), stored).status == "pending"
