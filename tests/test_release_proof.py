"""The bundled proof, and the agent's playbooks that it leaves out of its fast form."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from tests.cyberlab.proof.repository import Repository
from tests.support import ROOT

pytestmark = pytest.mark.slow

FAST = ["bridge", "tools-and-gates", "sent-back-once", "approved", "denied"]


def observed(report, part):
    (plays,) = [each["plays"] for each in report["parts"] if each["name"] == part]
    return [check.get("observed") for play in plays for check in play["checks"]]


def test_the_fast_proof_needs_no_docker_and_is_not_misled_by_its_environment(project, tmp_path):
    repository = Repository(project)
    shutil.copytree(ROOT / "playbooks", project.folder / "playbooks")
    repository.commit()
    (decoys := tmp_path / "decoys").mkdir()
    os.mkfifo(decoys / "kubeconfig")  # whoever opened it would wait for ever
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        address = f"127.0.0.1:{decoy.getsockname()[1]}"
        services = ("GATEWAY", "EXECUTOR", "LAB", "PROMETHEUS", "AUDIT_VERIFY")
        env = {f"CYBERGUARD_{name}_URL": f"http://{address}" for name in services}
        env |= dict.fromkeys(
            ["KUBECONFIG", "CYBERGUARD_KUBECONFIG", "CYBERGUARD_SECRETS_FILE"], str(decoys / "kubeconfig")
        )
        env |= {"CYBERGUARD_DATA_DIR": str(decoys), "CYBERGUARD_EXECUTION_MODE": "lab"}
        env |= {"CYBERGUARD_APPROVAL_SECRET": "s" * 40, "DOCKER_HOST": f"tcp://{address}"}

        ran = project.cyberlab("proof", "playbooks/proof.yaml", "--fast", env=env)

        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):
            decoy.accept()
    assert ran.code == 0, ran.out
    assert [path.name for path in decoys.iterdir()] == ["kubeconfig"]
    report = json.loads(repository.report.with_name("proof-fast.json").read_bytes())
    assert (report["scope"], report["api_cost_usd"]) == ("fast", 0)
    assert [part["name"] for part in report["parts"]] == FAST
    assert observed(report, "sent-back-once")[-1] == {"sent_back": 1, "findings": 0}
    assert report["parts"][3]["plays"][0]["modes"]["execution_mode"] == "simulation"
    assert not repository.report.exists()


def test_an_agent_disables_a_real_account(project, connection):
    ran = project.cyberlab("run", "agent/disable", "-c", connection, "--quiet")

    assert ran.code == 0, ran.out


@pytest.mark.docker
def test_an_agent_rolls_back_a_real_deployment(project):
    ran = project.cyberlab("run", "agent/rollback", "-c", "docker", "--quiet")

    assert ran.code == 0, ran.out


@pytest.mark.docker
@pytest.mark.soak
def test_both_proofs_pass_from_a_fresh_clone(project):
    clone = project.folder / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=clone, text=True).strip()

    subprocess.run(["make", "proof-fast", "proof"], cwd=clone, env=project.env, check=True, timeout=1800)

    fast, full = (
        json.loads((clone / f"artifacts/proof/{n}.json").read_bytes()) for n in ("proof-fast", "proof")
    )
    assert fast["commit"] == full["commit"] == head
    assert [part["name"] for part in full["parts"]] == [*FAST, "live-matrix", "live-agent"]
    assert len(matrix := observed(full, "live-matrix")) == 18
    assert all(matrix)
    assert {"decision": "recovered", "metric": 1.0, "threshold": {"at_least": 0.95}} in matrix
