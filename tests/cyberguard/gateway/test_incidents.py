import pytest

pytestmark = pytest.mark.slow


def test_an_incident_that_was_verified_before_any_listing_is_listed_by_its_age(services):
    services.start("identity", "executor", "gateway")
    services.approved(incident_id="INC-older", idempotency_key="older")
    action = services.executed(incident_id="INC-newer")
    request = {"incident_id": "INC-newer", "run_id": "run-1", "scenario_id": "lab_identity"}
    request["arguments"] = {"action_id": action["action_id"]}
    assert services.call("gateway", "POST", "/tools/recovery/metrics", json=request).status_code == 200

    listed = services.call("gateway", "GET", "/incidents").json()["incidents"]
    assert [each["incident_id"] for each in listed] == ["INC-newer", "INC-older"]


def test_what_cannot_be_verified_or_exported_is_named_and_collects_nothing(services):
    action_id = services.start("identity", "executor", "gateway").executed()["action_id"]
    request = {"incident_id": "INC-1", "run_id": "run-1", "scenario_id": "lab_identity"}
    request["arguments"] = {"action_id": action_id}
    mistakes = {
        "unknown_scenario": {"scenario_id": "lab"},
        "action_required": {"arguments": {}},
        "run_required": {"run_id": None},
    }

    for error, mistake in mistakes.items():
        reply = services.call("gateway", "POST", "/tools/recovery/metrics", json=request | mistake)
        assert (reply.status_code, reply.json()["error"]) == (422, error)
    assert services.call("gateway", "GET", "/incidents/INC-1/runs/run-2").json()["error"] == "unknown_run"
    assert services.call("gateway", "GET", "/incidents/INC-1").json()["evidence"] == []
