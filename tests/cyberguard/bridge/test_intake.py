"""The real bridge and gateway, with no runner in between."""

import json
import sqlite3
import threading
from collections import Counter
from contextlib import closing

import pytest
import requests

from tests.cyberguard.services import ALERT, Services
from tests.support import eventually

pytestmark = pytest.mark.slow


def progress(services):
    return services.call("bridge", "GET", "/status").json()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("intake")) as services:
        yield services.start("gateway", "bridge")


def post(services, body):
    return services.call(
        "bridge", "POST", "/alerts", data=body if isinstance(body, bytes) else json.dumps(body)
    )


def one(**changes):
    return {"alerts": [{key: value for key, value in (ALERT | changes).items() if value is not ...}]}


BAD_BODIES = {
    "empty": (b"", 422, "`alerts`"),
    "not JSON": (b"status=firing", 400, "not JSON"),
    "cut off": (json.dumps(one()).encode()[:-9], 400, "truncated"),
    "UTF-16": (json.dumps(one()).encode("utf-16"), 400, "UTF-8"),
    "a bare list": ([ALERT], 422, "Expected `object`"),
    "no alerts": ({"alerts": []}, 422, "`$.alerts`"),
    "too deep": (b'{"alerts":' + b"[" * 99 + b"]" * 99 + b"}", 400, "deeper than the limit"),
    "too large": (b" " * (16 * 2**20 + 1), 413, "16 MiB"),
    "too many": ({"alerts": [0] * 100_001}, 422, "100000"),
    "a large alert": (one(annotations={"log": "x" * 2**18}), 422, "256 KiB"),
    "not an object": ({"alerts": [None]}, 422, "Expected `object`"),
    "no fingerprint": (one(fingerprint=...), 422, "`fingerprint`"),
    "another status": (one(status="pending"), 422, "`$.status`"),
    "no labels": (one(labels={}), 422, "`$.labels`"),
    "a number for a label": (one(labels={"alertname": 1}), 422, "`$.labels"),
    "half a character": (one(labels={"alertname": "\ud800"}), 400, "escape"),
    "no time zone": (one(startsAt="2026-03-01T09:00:00"), 422, "timezone"),
    "a start that is not set": (one(startsAt="0001-01-01T00:00:00+01:00"), 422, "`startsAt`"),
}


@pytest.mark.parametrize(("body", "status", "cause"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_gets_a_4xx_that_names_the_cause(shared, body, status, cause):
    before = progress(shared)["last_due"]
    reply = post(shared, body)

    assert reply.status_code == status
    assert cause in reply.json()["reason"]
    assert progress(shared)["last_due"] == before


def test_dispositions_within_one_batch_follow_from_each_other(shared):
    alert = ALERT | {"fingerprint": "b2"}
    steps = [
        (alert, "created"),
        (alert | {"values": {"B": 3}, "endsAt": "2026-03-01T09:04:00Z"}, "duplicate"),
        (alert | {"annotations": {"summary": "worse"}}, "updated"),
        (alert | {"labels": {"alertname": "Other"}}, "rejected"),
        (alert | {"status": "resolved"}, "updated"),
        (alert | {"status": "resolved"}, "duplicate"),
        (alert, "reopened"),
    ]
    taken = post(shared, {"alerts": [each for each, _ in steps]}).json()["alerts"]
    assert [each["disposition"] for each in taken] == [disposition for _, disposition in steps]


def test_neither_the_agents_token_nor_the_senders_can_tell_the_gateway_of_an_alert(shared):
    delivery = {"nonce": "n", "occurrences": []}
    statuses = [
        shared.call("gateway", "POST", "/alerts", token, json=delivery).status_code
        for token in ("API_TOKEN", "ALERT_TOKEN", "BRIDGE_TOKEN")
    ]
    assert statuses == [401, 401, 200]


def test_a_burst_of_10000_alerts_with_the_bridge_killed_partway_loses_none_and_doubles_none(tmp_path):
    fingerprints = [f"{number:016x}" for number in range(10_000)]
    with Services(tmp_path) as services:
        services.start("gateway", "bridge")
        interrupted = 0
        for first in range(0, 10_000, 250):
            batch = {"alerts": [ALERT | {"fingerprint": each} for each in fingerprints[first : first + 250]]}
            if is_doomed := first in (2500, 5000, 7500):  # at a different moment of the request each time
                threading.Timer(first / 500_000, services.processes["bridge"].kill).start()
            try:
                while post(services, batch).status_code == 200 and is_doomed:
                    pass
            except requests.RequestException:
                interrupted += 1
                services.processes["bridge"].wait(30)
                services.start("bridge")
                taken = post(services, batch).json()["alerts"]
                assert {each["disposition"] for each in taken} in ({"created"}, {"duplicate"})
        eventually(lambda: progress(services)["caught_up"], "the forwarder", 120)

    with closing(sqlite3.connect(tmp_path / "gateway/evidence.db")) as db:
        stored = Counter(json.loads(body)["fingerprint"] for (body,) in db.execute("SELECT body FROM records"))
    assert interrupted == 3
    assert stored == Counter(fingerprints)
