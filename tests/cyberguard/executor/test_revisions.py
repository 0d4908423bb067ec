import msgspec
import pytest

from cyberguard import kube
from cyberguard.executor.backends.revisions import caveats, changes, choose
from cyberguard.kube import Change


def template(image, **annotations):
    return {"metadata": {"annotations": annotations} if annotations else {}, "spec": {"image": image}}


def replica_set(revision, template):
    metadata = {"name": "n", "uid": "u", "annotations": {"deployment.kubernetes.io/revision": str(revision)}}
    spec = {"selector": {}, "template": template}
    return msgspec.convert({"metadata": metadata, "spec": spec}, kube.ReplicaSet)


GOOD, BAD, WORSE = template("good"), template("bad"), template("worse")
RESTARTED = template("bad", **{"kubectl.kubernetes.io/restartedAt": "2026-03-01T09:00:00+01:00"})
REDEPLOYED = template("bad", **{"cattle.io/timestamp": "2026-03-01T09:05:00Z"})
HISTORIES = {
    "one release back": ([GOOD, BAD], [], 1),
    "past restarts": ([GOOD, BAD, RESTARTED, REDEPLOYED], [], 1),
    "past a release that was rolled back after a restart": ([GOOD, BAD, RESTARTED, WORSE], [RESTARTED], 1),
    "past a restart of one that was rolled back": ([GOOD, BAD, RESTARTED, WORSE], [BAD], 1),
    "any other annotation makes a release": ([GOOD, BAD, template("bad", inject="true")], [], 2),
    "nothing but restarts": ([BAD, RESTARTED], [], None),
}


@pytest.mark.parametrize(("templates", "rolled_back", "revision"), HISTORIES.values(), ids=HISTORIES)
def test_which_revision_is_chosen(templates, rolled_back, revision):
    history = [replica_set(*each) for each in enumerate(templates, start=1)]
    chosen = choose(history, templates[-1], set(map(kube.template_digest, rolled_back)))
    assert (chosen and chosen.revision) == revision


def test_the_approver_is_told_when_no_container_changes():
    assert "same images" in caveats(template("bad", checksum="2"), template("bad", checksum="1"))[0]
    assert "same images" not in "".join(caveats(BAD, GOOD))


def test_the_difference_leaves_nothing_out():
    before = {"env": [{"name": "A"}, {"name": "B"}], "args": ["x", "y"], "user": 0}
    after = {"env": [{"name": "B"}, {"name": "A"}], "args": ["x", "z"], "hostPID": True}
    assert list(changes(before, after)) == [
        Change("args[1]", "y", "z"),
        Change("env", before["env"], after["env"]),
        Change("hostPID", None, True),
        Change("user", 0, None),
    ]
