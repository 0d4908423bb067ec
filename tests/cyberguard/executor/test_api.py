import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from cyberguard.executor.backends import simulation
from tests.cyberguard.services import PROPOSAL
from tests.support import eventually, lacking

pytestmark = pytest.mark.slow


def test_simulation_is_the_default_and_needs_no_lab_and_no_run(services):
    services.start("executor", EXECUTION_MODE="", LAB_URL="")

    done = [services.executed(action=name, idempotency_key=name, run_id=None) for name in simulation.ACTIONS]

    assert {(action["status"], action["result"]) for action in done} == {("executed", "simulated_success")}


def test_lab_mode_needs_a_run_and_an_allowlisted_target(services):
    services.start("identity", "executor")

    def refusal(**changes):
        reply = services.call("executor", "POST", "/actions/propose", json=PROPOSAL | changes)
        return reply.status_code, reply.json()["error"]

    assert refusal(run_id=None) == (422, "run_required")
    assert refusal(target="control-lab") == (403, "not_allowlisted")
    assert refusal(target="*") == (403, "not_allowlisted")
    assert refusal(action="block_ioc") == (403, "not_allowlisted")
    services.stop("identity")
    assert refusal() == (503, "backend_unavailable")
    assert services.call("executor", "GET", "/actions").json()["actions"] == []


def test_actions_are_listed_newest_first_in_pages_and_by_status(services):
    services.start("executor", EXECUTION_MODE="simulation")
    made = [(services.executed if n % 2 else services.approved)(idempotency_key=str(n)) for n in range(5)]

    first = services.call("executor", "GET", "/actions?limit=3").json()
    rest = services.call("executor", "GET", f"/actions?limit=3&before={first['next_before']}").json()
    executed = services.call("executor", "GET", "/actions?status=executed").json()

    assert first["actions"] + rest["actions"] == made[::-1]
    assert rest["next_before"] is None
    assert executed["actions"] == [made[3], made[1]]


def test_a_witness_of_what_the_ledger_still_holds_cannot_be_reset(services):
    head = services.start("executor", EXECUTION_MODE="simulation").approved()["head"]
    request = {"length": 2, "head": head, "approver": "operator", "reason": "in case it is lost later"}

    assert (
        services.call("executor", "POST", "/audit/witness/reset", json=request).json()["error"]
        == "nothing_to_reset"
    )


def test_an_expiry_is_recorded_though_nobody_asks(services):
    services.start("executor", EXECUTION_MODE="simulation", APPROVAL_TTL_SECONDS="0.1")
    services.approved()

    with closing(sqlite3.connect(services.folder / "executor/ledger.db")) as db:
        query = "SELECT sequence FROM records WHERE json_extract(body, '$.event') = 'expired'"
        assert eventually(lambda: db.execute(query).fetchall(), "the expiry") == [(3,)]


def test_the_dispatch_record_is_synced_before_the_write_leaves(services):
    if not shutil.which("strace"):
        lacking("strace is not on PATH")
    calls = services.folder / "calls"
    traced = "trace=openat,write,pwrite64,fsync,fdatasync,sendto,sendmsg"
    services.start("identity")
    services.start("executor", under=["strace", "-f", "-y", "-s", "5000", "-e", traced, "-o", calls])

    assert services.executed()["status"] == "executed"
    services.stop("executor")

    in_order = [
        r"pwrite64\(\d+<[^>]*ledger\.db-wal>.*execution_dispatched",
        r"f(data)?sync\(\d+<[^>]*ledger\.db-wal>\) += 0",
        r"openat\(.*ledger\.head.*O_DSYNC",
        r'write\(\d+<[^>]*ledger\.head>.*length\\":3',
    ]
    before_the_write, found, _ = calls.read_text().partition('"POST /operations/')
    lines = iter(before_the_write.splitlines())
    assert found
    for pattern in in_order:
        assert any(re.search(pattern, line) for line in lines), pattern
