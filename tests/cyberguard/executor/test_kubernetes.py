"""What a Deployment proves about a patch. The playbooks make each of these happen on a real API server."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

import msgspec
import pytest
from msgspec.structs import replace

from cyberguard.executor.backends import kubernetes
from cyberguard.executor.backends.base import Applied, Fenced, Refused, Unknown
from cyberguard.executor.backends.kubernetes import (
    APPLIED,
    FENCED,
    outcome_of,
    outcome_of_acceptance,
    outcome_of_refusal,
)
from cyberguard.kube import Deployment, template_digest
from cyberguard.protocol import Operation, ProposalRequest
from tests.cyberguard.executor.test_revisions import BAD, GOOD, replica_set
from tests.cyberguard.gateway.test_recovery import ACTION

WANTED, THIRD = {"spec": {"image": "good"}}, {"spec": {"image": "mirror/good"}}
GUARD = {"uid": "u1", "generation": 5, "template": WANTED, "from_sha256": template_digest(BAD)}
OPERATION = Operation("op-1", "shop/payments", False, GUARD)


def deployment(generation, annotations=None, uid="u1", template=BAD, managers=("pipeline",)):
    metadata = {"name": "payments", "uid": uid, "generation": generation, "annotations": annotations or {}}
    metadata["managedFields"] = [{"manager": manager} for manager in managers]
    return msgspec.convert(
        {"metadata": metadata, "spec": {"selector": {}, "template": template}, "status": {}}, Deployment
    )


CASES = {
    "its marker": (deployment(6, {APPLIED: "op-1"}), Applied, Applied),
    "its marker, and later changes": (deployment(9, {APPLIED: "op-1"}), Applied, Applied),
    "its fence": (deployment(6, {FENCED: "op-1"}), Fenced, Fenced),
    "nothing has moved": (deployment(5), Unknown, Unknown),
    "older markers": (deployment(5, {APPLIED: "op-0", FENCED: "op-0"}), Unknown, Unknown),
    "one change, which kept the template": (deployment(6, managers=["cyberguard"]), Unknown, Refused),
    "one rollout, by someone else": (deployment(6, template=THIRD), Unknown, Refused),
    "one rollout, which may be this patch as admission rewrote it": (
        deployment(6, template=THIRD, managers=["pipeline", "cyberguard"]),
        Unknown,
        Unknown,
    ),
    "one rollout, and no word of who made it": (deployment(6, template=THIRD, managers=[]), Unknown, Unknown),
    "one change, which may be this patch stripped of its marker": (
        deployment(6, template=WANTED),
        Unknown,
        Unknown,
    ),
    "two changes: it may have applied and been undone": (deployment(7), Unknown, Unknown),
    "a namesake with a copied marker": (deployment(6, {APPLIED: "op-1"}, "u2"), Unknown, Unknown),
    "deleted": (None, Unknown, Unknown),
}


@pytest.mark.parametrize(("found", "on_reading", "after_a_refusal"), CASES.values(), ids=CASES)
def test_what_a_reading_proves(found, on_reading, after_a_refusal):
    assert type(outcome_of(found, OPERATION)) is on_reading
    assert type(outcome_of_refusal(found, OPERATION, "status 422")) is after_a_refusal


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (deployment(6, {APPLIED: "op-1"}, template=WANTED), Applied),
        (deployment(6, template=WANTED), Applied),
        (deployment(6, template=THIRD), Applied),
        (deployment(5), Unknown),
        (deployment(6, uid="u2", template=WANTED), Unknown),
    ],
    ids=["its marker", "no marker", "a rewritten image", "a replayed reading", "another Deployment"],
)
def test_what_a_200_proves(reply, outcome):
    assert type(outcome_of_acceptance(reply, OPERATION)) is outcome


def test_a_proposal_without_caveats_still_matches_at_dispatch(monkeypatch):
    cluster = SimpleNamespace(
        name="lab",
        origin="https://127.0.0.1:1",
        identity="ca-1",
        deployment=AsyncMock(return_value=deployment(5)),
        replica_sets=AsyncMock(return_value=[replica_set(1, GOOD)]),
    )
    monkeypatch.setattr(kubernetes, "Cluster", lambda settings: cluster)

    def binding_for(request):
        return asyncio.run(kubernetes.KubernetesBackend(None).plan(request, iter(()))).binding

    fields = {name: getattr(ACTION.proposal, name) for name in ProposalRequest.__struct_fields__}
    binding = binding_for(ProposalRequest(**fields))
    assert "kubectl apply" in "".join(binding.request.pop("caveats"))
    assert binding_for(replace(ACTION.proposal, binding=binding)) == binding
