"""docs/operator.md, followed as it is written, takes each example from its proposal to a verified end."""

import json
import shlex

import pytest

from tests.cyberguard.operator.terminal import operate
from tests.held import held
from tests.support import Project, lacking
from tests.test_docs import blocks

pytestmark = pytest.mark.slow

TOUR, OPERATING, OUTAGE = (
    [shlex.split(line) for line in block.splitlines()] for block in blocks("docs/operator.md", "sh")
)


@pytest.mark.parametrize("starting", [TOUR, OUTAGE], ids=["tour", "outage"])
def test_the_guide_leads_to_a_verified_end(starting, tmp_path, tmp_path_factory):
    *preparing, (_, _, example) = starting
    for _, *arguments in preparing:
        prepared = Project(tmp_path_factory.mktemp("preparing")).cyberlab(*arguments)
        if "no programs are pinned" in prepared.out or "cannot download" in prepared.out:
            lacking(prepared.out)
        assert prepared.code == 0, prepared.out

    with held(tmp_path, example) as lab:
        settings, out = {"SECRETS_FILE": str(lab.operator_file)}, None
        (waiting,) = json.loads(operate("list", "--status", "pending_approval", "--json", **settings)[1])
        for words in OPERATING:
            command = [waiting["action_id"] if word == "ID" else word for word in words]
            assert out is None or f"Next: {shlex.join(command)}\n" in out, "the last command names this one"
            code, out = operate(*command[2:], answers={"[y/N]": "y"} if "approve" in words else {}, **settings)
            assert code == 0, out

        assert "Verification: verified at " in out
        assert out.endswith("Nothing is left to do.\n")
        incident_id = waiting["proposal"]["incident_id"]
        assert lab.post("gateway", "/tools/incidents/show", incident_id=incident_id)["stage"] == "completed"
        assert operate("verify", waiting["action_id"], **settings)[0] == 0
