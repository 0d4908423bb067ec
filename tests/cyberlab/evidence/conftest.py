import pytest

from tests.cyberlab.evidence.tampering import Evidence
from tests.support import ROOT, Project


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("evidence"))
    lifecycle = (ROOT / "playbooks/identity/lifecycle.yaml").read_text()
    twice = 2 * lifecycle.replace("../tasks/", f"{ROOT}/playbooks/tasks/")
    ran = project.play(twice, "--keys", "keys", "--jobs", 2)
    assert (ran.code, len(ran.bundles)) == (0, 2), ran.out
    return project.folder


@pytest.fixture
def evidence(original, tmp_path):
    return Evidence(original, tmp_path)
