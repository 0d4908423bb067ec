"""Stock databases, each with settings that keep an acknowledged write and with some that do not."""

import shutil

import pytest

from tests.cyberlab.disk.plays import lost, run, service, verdicts, write
from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore
from tests.support import lacking
from tests.test_docs import blocks

pytestmark = pytest.mark.slow

URL = "{{ services.store.url }}"
RESTART = [service("{{ death }}"), service("started")]


@pytest.fixture(autouse=True)
def servers():
    for program in ("psql", "redis-server", "etcd"):
        if not shutil.which(program):
            lacking(f"{program} is not installed")


def own(how):
    lab = {"extends": "store.yaml", "vars": {"how": how}}
    writes = [{"http": {"service": "store", "method": "POST", "path": f"/keys/{key}"}} for key in "ab"]
    return lab, writes, {"http": {"service": "store", "path": "/keys"}, "expect": {"json": ["a", "b"]}}


def redis(appendfsync):
    """A timer may happen to sync one write in time, so it dies three times."""
    entry = {"use": "redis", "args": ["--appendfsync", appendfsync], "watch_disk": True}
    add = {"command": ["redis-cli", "-u", URL, "-r", "2", "INCR", "n"], "expect": {"rc": 0}}
    check = {"command": ["redis-cli", "-u", URL, "GET", "n"], "expect": {"stdout": "6"}}
    return {"services": {"store": entry}}, [add, *RESTART, add, *RESTART, add], check


def postgres(*settings):
    entry = {"use": "postgres", "args": [*settings], "watch_disk": True}
    writes = [{"sql": {"service": "store", "query": "CREATE TABLE t AS SELECT generate_series(1, 5000)"}}]
    check = {"command": ["psql", URL, "-Atc", "SELECT count(*) FROM t"], "expect": {"stdout": "5000"}}
    return {"services": {"store": entry}}, writes, check


def etcd(*settings):
    client, peer = "http://127.0.0.1:{{ port }}", "http://127.0.0.1:{{ ports.peer }}"
    addresses = [f"--{each}-client-urls={client}" for each in ("listen", "advertise")]
    addresses += [f"--{each}-peer-urls={peer}" for each in ("listen", "initial-advertise")]
    quick = ["--heartbeat-interval=10", "--election-timeout=50", f"--initial-cluster=default={peer}"]
    entry = {"command": ["etcd", *addresses, *quick, *settings], "ports": ["peer"], "ready": "/health"}
    entry |= {"packages": ["etcd-server"], "watch_disk": True}
    kv = {"service": "store", "method": "POST", "json": {"key": "a2V5", "value": "dmFsdWU="}}
    check = {"http": kv | {"path": "/v3/kv/range", "json": {"key": "a2V5"}}}
    check["expect"] = {"json": {"kvs": [{"value": "dmFsdWU=", "version": "3"}]}}
    return {"services": {"store": entry}}, [{"http": kv | {"path": "/v3/kv/put"}}] * 3, check


QUICK = {
    "SQLite, WAL with FULL": (own("sqlite WAL FULL"), None),
    "SQLite, DELETE with EXTRA": (own("sqlite DELETE EXTRA"), None),
    "SQLite, OFF": (own("sqlite DELETE OFF"), "keys.db lost"),
    "SQLite, WAL with NORMAL": (own("sqlite WAL NORMAL"), "keys.db-wal lost"),
    "SQLite, DELETE with FULL": (own("sqlite DELETE FULL"), "keys.db-journal is back"),
    "a file, replaced with care": (own("replaced"), None),
    "a write with no sync": (own("replaced no-file-sync"), "keys lost 4 bytes"),
    "a rename with no sync": (own("replaced no-folder-sync"), "keys is the earlier file again"),
    "Redis, always": (redis("always"), None),
}
LONGER = {
    "Redis, everysec": (redis("everysec"), ".aof lost"),
    "PostgreSQL": (postgres(), None),
    "PostgreSQL, open_datasync": (postgres("-c", "wal_sync_method=open_datasync"), None),
    "PostgreSQL, fsync=off": (postgres("-c", "fsync=off"), "data/pg_wal/000000010000000000000001 lost"),
    "etcd": (etcd(), None),
}


def check(project, cases, death, *options):
    plays = {
        name: {"lab": lab, "vars": {"death": death}, "tasks": [*writes, *RESTART, read]}
        for name, ((lab, writes, read), _) in cases.items()
    }
    results = run(project, plays, *options)

    losses = {name: loss for name, (_, loss) in cases.items() if loss and death == "power_lost"}
    expected = {name: "failed" if name in losses else "passed" for name in cases}
    assert verdicts(results) == expected, next(iter(results.values()))["out"]
    for name, loss in losses.items():
        assert any(loss in line for line in lost(results[name])), name
        assert loss in results[name]["out"]
        assert loss in (results[name]["bundle"] / "report.html").read_text()


def test_a_power_loss_takes_acknowledged_writes_from_the_careless_alone(project):
    check(project, QUICK, "power_lost")


def test_the_example_in_the_manual_goes_as_it_is_written(project):
    playbook = blocks("docs/durability.md", "yaml")[0]
    careless = playbook.replace("watch_disk", 'args: [--appendfsync, "no"], watch_disk')

    ran = project.play(playbook + careless)

    assert "1 passed, 1 failed" in ran.out or "1 failed, 1 passed" in ran.out, ran.out
    assert ".incr.aof lost 57 bytes of changes" in ran.out


@pytest.mark.soak
@pytest.mark.parametrize("death", ["power_lost", "killed"])
def test_every_store_on_each_connection_where_a_kill_shows_nothing(project, connection, death):
    check(project, QUICK | LONGER, death, "-c", connection)


LINKED = "{{ links['client->store'] }}"
ETCD_KEY = {"service": "store", "method": "POST", "json": {"key": "a2V5"}}
EXPLORED = {
    "Redis": (
        redis("always")[0],
        {"command": ["redis-cli", "-u", LINKED, "SET", "key", "value"], "expect": {"stdout": "OK"}},
        {"command": ["redis-cli", "-u", URL, "GET", "key"], "expect": {"stdout": "value"}},
    ),
    "PostgreSQL": (
        postgres()[0] | {"setup": [{"sql": {"service": "store", "query": "CREATE TABLE t (n int)"}}]},
        {"command": ["psql", LINKED, "-c", "INSERT INTO t VALUES (7)"], "expect": {"rc": 0}},
        {"sql": {"service": "store", "query": "SELECT DISTINCT n FROM t"}, "expect": {"rows": [{"n": 7}]}},
    ),
    "etcd": (
        etcd()[0],
        {"http": ETCD_KEY | {"path": "/v3/kv/put"}, "expect": {"status": 200}},
        {"http": ETCD_KEY | {"path": "/v3/kv/range"}, "expect": {"json": {"count": "1"}}},
    ),
}


@pytest.mark.soak
@pytest.mark.parametrize("name", EXPLORED)
def test_exploring_a_durable_store_raises_no_false_alarm_although_it_has_timers(project, name):
    lab, put, check = EXPLORED[name]
    again = put | {"when": "not acknowledged | default(false)"}
    tasks = [put, {"set_fact": {"acknowledged": True}}]
    play = {"lab": lab, "tasks": tasks, "recover": [again, tasks[1]], "invariants": [check]}
    options = "--fault", "crash", "--fault", "power_loss", "--retry-wait", 0

    ran, summary = explore(project, write(project, play), *options, timeout=1800)

    assert_covered_and_clean(ran, summary)
    assert summary.faults == ["crash", "power_loss"]
