import pytest

from cyberlab.model.errors import Stop
from cyberlab.playbook import discovery
from cyberlab.proof import definition
from cyberlab.system import bundled

PLAY = "- {name: A play, lab: alerts, tasks: [assert: {that: 'true'}]}"
PROOF = "format_version: 1\napi_cost_usd: 0\nreport: [count]\nparts:\n  - {name: one, playbooks: [play.yaml]}\n"
MISTAKES = {
    "a mistyped key": (PROOF.replace("playbooks", "playbook"), "Did you mean `playbooks`?"),
    "no such playbook": (PROOF.replace("play.yaml", "other.yaml"), "proof.yaml:5"),
    "a name twice": (PROOF + PROOF.splitlines()[-1], "already a part named one"),
    "a name that is a path": (PROOF.replace("one", "../one"), "a name such as"),
    "no parts": (PROOF.split("\n  -")[0] + " []", "at least one item"),
    "a newer format": (PROOF.replace("version: 1", "version: 2"), "expected `1`, found `2`"),
    "a playbook": (PLAY, "a proof, which is a mapping"),
    "only Docker": (PROOF.replace("]}", "], connection: docker}"), "--fast would prove nothing"),
}


@pytest.mark.parametrize(("text", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named_before_anything_runs(project, text, words):
    project.write("play.yaml", PLAY)

    with pytest.raises(Stop) as raised:
        definition.read(project.write("proof.yaml", text), fast=True)

    assert (raised.value.exit_code, words in str(raised.value)) == (2, True), raised.value


def test_the_bundled_proof_is_not_taken_for_a_playbook():
    assert (bundled.PLAYBOOKS / "proof.yaml").is_file()
    assert "proof" not in discovery.bundled_playbooks()
