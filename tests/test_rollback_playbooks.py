import re
import shutil
import signal
from pathlib import Path

import pytest

from tests.cyberlab.test_endings import processes_under
from tests.hardening import engine
from tests.support import ROOT, Ran, eventually, lacking

pytestmark = pytest.mark.slow

PROGRAMS = (
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kubectl",
    "prometheus",
    "prometheus-alertmanager",
)
PLAYBOOKS = {f"rollback/{path.stem}": path.read_text() for path in (ROOT / "playbooks/rollback").glob("*.yaml")}
LIGHT = sorted(name for name, text in PLAYBOOKS.items() if re.search("(lab|extends): alerts", text))
HEAVY = sorted(PLAYBOOKS.keys() - {*LIGHT, "rollback/matrix", "rollback/explore"})


@pytest.fixture(
    params=[pytest.param("docker", marks=pytest.mark.docker), pytest.param("local", marks=pytest.mark.soak)]
)
def cluster(request):
    """A connection on which the cluster's programs are to be had."""
    if request.param == "local" and (missing := [name for name in PROGRAMS if not shutil.which(name)]):
        lacking(f"{missing[0]} is not on PATH")
    return request.param


def assert_passed_and_verifies(project, ran):
    assert ran.code == 0, ran.out
    assert project.cyberlab("verify", "artifacts", "--require-passed").code == 0
    logs = [log for bundle in ran.bundles for log in bundle.glob("logs/*.log")]
    assert [log for log in logs if "Traceback" in log.read_text()] == []


@pytest.fixture
def matrix(project, tmp_path, cluster):
    """The running matrix. Once the test has seen it end, nothing of it may remain."""
    (private := tmp_path / "private").mkdir()
    with project.start("run", "rollback/matrix", "-c", cluster, env={"TMPDIR": str(private)}) as runner:
        container = engine.watchdog_of(runner)[1] if cluster == "docker" else None
        yield runner
        runner.kill()

    eventually(lambda: not processes_under(private), "the lab's processes to end")
    assert list(private.iterdir()) == []
    assert container is None or engine.leftovers(container) == []
    for file in filter(Path.is_file, project.folder.rglob("*")):
        assert b"eyJhbGci" not in file.read_bytes(), f"{file.name} holds a ServiceAccount token"
        assert b"PRIVATE KEY" not in file.read_bytes()


def test_the_matrix_passes_its_18_checks_and_leaves_nothing(project, matrix):
    out, _ = matrix.communicate(timeout=300)
    ran = Ran(matrix.returncode, out, project.bundles())

    assert_passed_and_verifies(project, ran)
    assert [check["result"] for check in ran.read("manifest.json")["checks"]] == ["passed"] * 18
    assert ran.read("run-export.json")["actions"][-1]["verification_status"] == "verified"


def test_an_aborted_matrix_leaves_nothing_either(project, matrix):
    assert any("an alert is refused" in line for line in matrix.stdout), "the matrix never got under way"
    matrix.send_signal(signal.SIGINT)
    out, _ = matrix.communicate(timeout=120)

    assert Ran(matrix.returncode, out, project.bundles()).read("manifest.json")["verdict"] == "inconclusive"


@pytest.mark.parametrize("playbook", HEAVY)
def test_each_playbook_on_the_cluster_passes(project, cluster, playbook):
    assert_passed_and_verifies(project, project.cyberlab("run", playbook, "-c", cluster, "--quiet"))


def test_the_playbooks_that_need_no_cluster_pass(project, connection):
    assert_passed_and_verifies(project, project.cyberlab("run", *LIGHT, "-c", connection, "--quiet"))
