"""What a Deployment proves about a patch. The playbooks make each of these happen on a real API server."""

import msgspec
import pytest

from cyberguard.executor.backends.base import Applied, Fenced, Refused, Unknown
from cyberguard.executor.backends.kubernetes import APPLIED, FENCED, changes, weigh, weigh_refusal
from cyberguard.kube import Change, Deployment
from cyberguard.protocol import Operation

OPERATION = Operation("op-1", "shop/payments", False, {"uid": "u1", "generation": 5, "template": {}})


def deployment(generation, annotations=None, uid="u1"):
    metadata = {"name": "payments", "uid": uid, "generation": generation, "annotations": annotations or {}}
    return msgspec.convert(
        {"metadata": metadata, "spec": {"selector": {}, "template": {}}, "status": {}}, Deployment
    )


CASES = {
    "its marker": (deployment(6, {APPLIED: "op-1"}), Applied, Applied),
    "its marker, and later changes": (deployment(9, {APPLIED: "op-1"}), Applied, Applied),
    "its fence": (deployment(6, {FENCED: "op-1"}), Fenced, Fenced),
    "nothing has moved": (deployment(5), Unknown, Unknown),
    "older markers": (deployment(5, {APPLIED: "op-0", FENCED: "op-0"}), Unknown, Unknown),
    "one change, by someone else": (deployment(6), Unknown, Refused),
    "two changes: it may have applied and been undone": (deployment(7), Unknown, Unknown),
    "a namesake with a copied marker": (deployment(6, {APPLIED: "op-1"}, "u2"), Unknown, Unknown),
    "deleted": (None, Unknown, Unknown),
}


@pytest.mark.parametrize(("found", "on_reading", "after_a_refusal"), CASES.values(), ids=CASES)
def test_weighing(found, on_reading, after_a_refusal):
    assert type(weigh(found, OPERATION)) is on_reading
    assert type(weigh_refusal(found, OPERATION, "status 422")) is after_a_refusal


def test_the_difference_leaves_nothing_out():
    before = {"env": [{"name": "A"}, {"name": "B"}], "args": ["x", "y"], "user": 0}
    after = {"env": [{"name": "B"}, {"name": "A"}], "args": ["x", "z"], "hostPID": True}
    assert list(changes(before, after)) == [
        Change("args[1]", "y", "z"),
        Change("env", before["env"], after["env"]),
        Change("hostPID", None, True),
        Change("user", 0, None),
    ]
