"""One incident with 7,500 actions, whose records are several times what one reply to the gateway may hold."""

import signal
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from cyberguard import chain
from tests.bench.seeding import seed
from tests.bench.waiting import LARGE_REQUESTS, while_others_ask
from tests.cyberguard.services import SECRET, Services
from tests.support import eventually

pytestmark = pytest.mark.slow

ACTIONS = 7500


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    seed(folder, 4 * ACTIONS, "INC-large")
    with Services(folder) as services:
        yield services.start("executor", "gateway", EXECUTION_MODE="simulation", WRITE_TIMEOUT_SECONDS="3")


def read(services, path):
    return services.call("executor", "GET", path, "AUDIT_READER_TOKEN").json()


def test_the_view_shows_every_action(services):
    incident = services.call("gateway", "GET", "/incidents/INC-large", timeout=300).json()

    assert incident["audit"]["status"] == "valid"
    verdicts = [action["verification_status"] for action in incident["actions"] if action["attempt"]]
    assert verdicts[:ACTIONS] == ["verified"] * ACTIONS


def test_an_agent_is_shown_the_newest_and_told_of_the_rest(services):
    request = {"json": {"incident_id": "INC-large"}, "timeout": 300}
    shown = services.call("gateway", "POST", "/tools/incidents/show", **request).json()

    assert (len(shown["actions"]), shown["older_left_out"]["evidence"]) == (100, 3 * ACTIONS - 100)


def test_the_export_is_one_moment_though_actions_change_while_it_is_read(services):
    with ThreadPoolExecutor(1) as pool, Services.session() as other:
        url = services.url["gateway"] + "/incidents/INC-large/runs/run-1"
        headers = {"Authorization": f"Bearer {SECRET['API_TOKEN']}"}
        exporting, added = pool.submit(other.get, url, headers=headers, timeout=300), 0
        while not exporting.done() and added < 200:
            services.executed(incident_id="INC-large", idempotency_key=f"meanwhile-{(added := added + 1)}")
    export = exporting.result().json()

    length, ledger = export["audit"]["length"], read(services, "/audit/records")["records"]
    assert len(ledger) > length >= 4 * ACTIONS
    assert export["events"] == [
        each for each in ledger[:length] if each["record"]["incident_id"] == "INC-large"
    ]
    heads = {event["record"]["action_id"]: event["mac"] for event in export["events"]}
    assert {action["action_id"]: action["head"] for action in export["actions"]} == heads
    assert exporting.result().content == chain.canonical(export)
    assert export.pop("export_sha256") == chain.digest(export)


def test_a_page_of_large_actions_is_cut_short(services):
    for n in range(40):
        services.approved(incident_id="INC-wordy", idempotency_key=f"wordy-{n}", reason="\x01" * 4000)
    path = "/audit/incidents/INC-wordy/events"

    first = read(services, f"{path}?limit=500")
    rest = read(services, f"{path}?limit=500&after={first['next_after']}")

    assert len(first["actions"]) < 40
    assert first["actions"] + rest["actions"] == read(services, path)["actions"]
    assert "next_after" not in rest


@pytest.mark.parametrize("work", ["The incident's events", "The incident's view", "Its export"])
def test_others_are_served_meanwhile(services, work):
    reply, took, longest_wait = while_others_ask(services, *LARGE_REQUESTS[work])

    assert reply.ok
    assert longest_wait < took / 3


def test_a_request_that_arrives_behind_a_check_of_the_whole_chain_is_answered_first(services):
    executor = services.processes["executor"]
    assert read(services, "/audit/incidents")  # so that the line before them in the log is neither's
    executor.send_signal(signal.SIGSTOP)
    with sent(services, "/audit/verify") as slow, sent(services, "/health") as quick:
        executor.send_signal(signal.SIGCONT)
        assert b'"valid":true' in slow.makefile("rb").read()
        assert b'"ok"' in quick.makefile("rb").read()

    assert read(services, "/health")  # by now both are in the log
    paths = [line.split()[2] for line in services.log("executor").splitlines()]
    assert paths[paths.index("/audit/verify") - 1] == "/health"


def sent(services, path):
    connection = socket.create_connection(("127.0.0.1", services.port["executor"]), timeout=30)
    token = SECRET["AUDIT_READER_TOKEN"]
    head = f"GET {path} HTTP/1.1\r\nHost: x\r\nConnection: close\r\nAuthorization: Bearer {token}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def test_a_reader_that_stalls_holds_no_lock_and_is_cut_off(services):
    with sent(services, "/audit/records") as stalled:
        assert stalled.recv(12) == b"HTTP/1.1 200"
        services.approved(incident_id="INC-other", idempotency_key="while stalled")
        with closing(sqlite3.connect(services.folder / "executor/ledger.db", timeout=1)) as db:
            busy, written, moved = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        assert (busy, moved) == (0, written)

        eventually(lambda: "hung up on a reader of /audit/records" in services.log("executor"), "the cut")
        received = b""
        with suppress(ConnectionResetError):
            received = stalled.makefile("rb").read()

    assert not received.endswith(b"0\r\n\r\n"), "it must not look complete"
    assert "Traceback" not in services.log("executor")
