import json

import pytest
import requests

from cyberguard.settings import read_secrets_file
from cyberlab.lab.images import base
from tests.hardening.compose import compose_project
from tests.hardening.engine import lab_image

pytestmark = [pytest.mark.docker, pytest.mark.slow]

UP = ("up", "--abort-on-container-exit", "--exit-code-from", "lab")


def test_the_lab_builds_and_passes_and_its_evidence_verifies_on_the_host(project, tmp_path):
    assert project.cyberlab("build").code == 0
    with compose_project("compose.lab.yaml", tmp_path, CYBERGUARD_SOURCE_COMMIT="declared") as compose:
        assert "17 of 17 checks passed" in compose(*UP, "--build")
        compose("cp", "lab:/artifacts/.", project.folder / "artifacts")
        compose("cp", "lab:/keys/.", project.folder / "keys")

    verified = project.cyberlab("verify", "artifacts", "--keys", "keys", "--require-passed")
    assert verified.code == 0, verified.out
    (bundle,) = project.bundles()
    source = json.loads((bundle / "source-tree.json").read_bytes())
    assert (source["origin"], source["declared_commit"]) == ("exported_source", "declared")
    ran_on = json.loads((bundle / "manifest.json").read_bytes())["ran_on"]
    assert ran_on["declared_base_image"] in (base.OFFICIAL, base.HOMEMADE)


def test_the_runners_exit_code_is_composes(tmp_path):
    with compose_project(
        "compose.lab.yaml", tmp_path, image=lab_image(), PLAYBOOK="identity/lifecyle"
    ) as compose:
        assert "identity/lifecycle" in compose(*UP, code=2)


def test_the_simulation_serves_an_action_with_separated_secrets(tmp_path):
    ports = {"EXECUTOR_PORT": "0", "GATEWAY_PORT": "0"}
    with compose_project("images/compose.simulation.yaml", tmp_path, image=lab_image(), **ports) as compose:
        compose("up", "--wait")
        compose("cp", "secrets:/keys/secrets.env", tmp_path)
        secrets = read_secrets_file(tmp_path / "secrets.env")
        executor, gateway = (compose("port", "executor", port).strip() for port in ("8102", "8103"))
        assert executor.startswith("127.0.0.1:")
        assert gateway.startswith("127.0.0.1:")

        def call(method, url, token, **more):
            headers = {"Authorization": f"Bearer {secrets[token]}"}
            return requests.request(method, f"http://{url}", headers=headers, timeout=30, **more)

        proposal = {"incident_id": "INC-1", "action": "block_ioc", "target": "evil.example"}
        proposal |= {"reason": "Seen in a phishing mail", "idempotency_key": "block-1"}
        proposed = call("POST", f"{executor}/actions/propose", "EXECUTOR_TOKEN", json=proposal)
        assert proposed.json()["status"] == "pending_approval"
        assert proposed.json()["action_id"] in call("GET", f"{gateway}/incidents/INC-1", "API_TOKEN").text

        known_to_gateway = compose("exec", "gateway", "cat", "/data/secrets.env")
        assert secrets["API_TOKEN"] in known_to_gateway
        assert secrets["APPROVAL_SECRET"] not in known_to_gateway
        assert secrets["AUDIT_HMAC_KEY"] not in known_to_gateway
