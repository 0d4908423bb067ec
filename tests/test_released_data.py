"""What release 0.1.0 wrote still opens whole. See `fixtures/README.md`."""

import json
import shutil

import pytest

from cyberguard import chain
from tests.cyberguard.operator.terminal import operate, settings_with_gateway
from tests.cyberguard.services import SECRET, Services
from tests.support import ROOT, eventually

pytestmark = pytest.mark.slow

V1 = ROOT / "tests/fixtures/v1"
ANSWERS = json.loads((V1 / "services/answers.json").read_bytes())
ACTIONS = {action["proposal"]["idempotency_key"]: action for action in ANSWERS["actions"]}


def holds(found, expected):
    """Whether `found` has every field of `expected`. A later release may add fields."""
    if isinstance(expected, dict):
        return all(name in found and holds(found[name], value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


@pytest.fixture
def services(tmp_path):
    with Services(tmp_path) as services:
        shutil.copytree(V1 / "services", tmp_path, dirs_exist_ok=True)
        services.secrets_file = tmp_path / "throwaway.env"
        yield services


@pytest.fixture
def released(project):
    shutil.copytree(V1, project.folder, dirs_exist_ok=True)
    return project


def get(services, service, path, token=None):
    reply = services.call(service, "GET", path, token)
    assert reply.ok, reply.text
    return reply.json()


def test_the_identity_service_keeps_its_environment_accounts_and_receipts(services):
    services.start("identity")

    assert get(services, "identity", "/health")["environment_id"] == ANSWERS["environment_id"]
    assert services.call("identity", "GET", "/access?nonce=n", "LAB_TARGET_TOKEN").status_code == 403
    assert services.call("identity", "GET", "/access?nonce=n", "LAB_CONTROL_TOKEN").status_code == 200
    for action in (ACTIONS["executed"], ACTIONS["rolled-back"], ACTIONS["rejected"]):
        path = f"/operations/{action['operation']['operation_id']}"
        assert get(services, "identity", path)["receipt"] == action["receipt"]


def test_the_executor_keeps_every_action_and_carries_on(services):
    services.start("identity", "executor")

    for name, action in ACTIONS.items():
        if name == "approved":  # the approval ended with the executor that recorded it
            action = {key: action[key] for key in ("action_id", "proposal", "approval")} | {"status": "expired"}
        assert holds(get(services, "executor", f"/actions/{action['action_id']}"), action), name
    assert len(get(services, "executor", "/actions")["actions"]) == len(ACTIONS) == 7

    cancelled = services.call("executor", "POST", f"/actions/{ACTIONS['unknown']['action_id']}/cancel")
    assert cancelled.json()["status"] == "cancelled"
    history = services.call("executor", "GET", "/audit/records", "AUDIT_READER_TOKEN").content
    key, (anchor, entries) = chain.Key(SECRET["AUDIT_HMAC_KEY"]), chain.read_history(history.splitlines(True))
    position = chain.verify(key, entries, [key.unseal(anchor), chain.Position(**ANSWERS["witness"])])
    assert position.length > ANSWERS["records"]


def test_the_gateway_keeps_its_witness_incidents_and_evidence(services):
    services.start("identity", "executor", "gateway")

    assert get(services, "gateway", "/audit/witness") == ANSWERS["witness"]
    listed = get(services, "gateway", "/incidents")["incidents"]
    assert {incident["incident_id"] for incident in listed} == ANSWERS["incidents"].keys()
    for incident_id, incident in ANSWERS["incidents"].items():
        if incident_id == "INC-approved":
            incident = incident | {"stage": "blocked", "stage_reason": "expired"}
        assert holds(get(services, "gateway", f"/incidents/{incident_id}"), incident), incident_id
    (action,) = get(services, "gateway", "/incidents/INC-executed/runs/run-1")["actions"]
    assert action["verification_status"] == "verified"


def test_the_bridge_keeps_what_it_set_aside_and_forwards_what_was_waiting(services):
    services.start("executor", "gateway", "bridge")

    eventually(lambda: get(services, "bridge", "/status")["caught_up"], "the bridge to catch up")

    assert holds(get(services, "bridge", "/set-aside")["set_aside"], ANSWERS["set_aside"])
    alerts = [incident["alert"] for incident in get(services, "gateway", "/incidents")["incidents"]]
    assert sorted(alert["fingerprint"] for alert in alerts if alert) == ["a1", "c3"]


def test_a_verified_rollback_stays_verified_and_shows_its_difference(tmp_path):
    shutil.copytree(V1 / "rollback", tmp_path, dirs_exist_ok=True)
    with Services(tmp_path) as services:
        services.start("executor", "gateway")
        (incident,) = get(services, "gateway", "/incidents")["incidents"]
        (action,) = get(services, "executor", "/actions")["actions"]
        code, shown = operate("show", action["action_id"], **settings_with_gateway(services))

    assert (incident["stage"], code) == ("completed", 0)
    assert '+ "payments:good"' in shown
    assert "Its effect is verified" in shown


@pytest.mark.parametrize("trust", [("--keys", "keys"), ("--public-key", "keys/signing-key.pub")], ids=str)
def test_a_run_verifies_and_a_change_to_it_shows(released, trust):
    verified = released.cyberlab("verify", "run", *trust, "--require-passed")
    assert verified.code == 0, verified.out

    history = min(released.folder.glob("run/LAB-*/action-history.json"))
    history.write_bytes(history.read_bytes().replace(b"lab-harness", b"lab-HARNESS"))
    refused = released.cyberlab("verify", "run", *trust)
    assert (refused.code, "action-history.json" in refused.out) == (1, True), refused.out


def test_an_exploration_verifies_and_records_a_failure(released):
    verified = released.cyberlab("verify", "exploration/artifacts", "--keys", "keys")
    assert verified.code == 0, verified.out

    assert released.cyberlab("verify", "exploration/artifacts", "--keys", "keys", "--require-passed").code == 1


def test_its_summary_merges(released):
    merged = released.cyberlab("explore", "--merge", "exploration/artifacts", "--artifacts", "merged")

    assert merged.code == 1, merged.out
    assert "drop_response at worker->fleet POST /hosts/web/reboot" in merged.out


def test_its_violation_replays(released):
    (violation,) = released.folder.glob("exploration/artifacts/violations/*.yaml")

    replayed = released.cyberlab("run", violation)

    assert replayed.code == 1, replayed.out
    assert "expected 1, got 2" in replayed.out
