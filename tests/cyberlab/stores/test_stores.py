"""Real PostgreSQL, Redis and MariaDB on a link, under their stock clients."""

import shutil

import pytest

from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore
from tests.cyberlab.stores.plays import LINK, URL, client, exchanges, fault, passes, write
from tests.support import lacking

pytestmark = pytest.mark.slow

POSTGRES = {
    "services": {"db": {"use": "postgres"}},
    "setup": [{"sql": {"service": "db", "query": "CREATE TABLE t (n int PRIMARY KEY)"}}],
}
REDIS = {"services": {"db": {"use": "redis"}}}
MARIADB = "/usr/sbin/mariadbd"


@pytest.fixture(autouse=True)
def servers():
    for program in ("psql", "redis-server", MARIADB):
        if not shutil.which(program):
            lacking(f"{program} is not installed")


def sql(query, rows=None, **more):
    return {"sql": {"service": "db", "query": query, **more}, "expect": {"rows": rows or []}}


def redis_cli(*words, url="{{ services.db.url }}", prints):
    return {"command": ["redis-cli", "-u", url, *words], "expect": {"stdout": prints}}


def test_three_clients_of_postgres_are_read(project):
    seen = passes(
        project,
        POSTGRES,
        client("psycopg_tour", prints="done 60000"),
        client("pg8000_tour", prints="[[9]]"),
        {"command": ["psql", URL, "-Atc", "DELETE FROM t WHERE n = 5"], "expect": {"stdout": "DELETE 1"}},
        sql("SELECT sum(n) AS sum FROM t WHERE n > ?", [{"sum": 9}], params=[1]),
        {"assert": {"that": f"exchanges('{LINK}', reply={{'result': 'ERROR 23505'}}) | length == 2"}},
    )

    assert {
        ("INSERT t", "INSERT 0 1"),
        ("COPY DATA", "COPY 1"),
        ("INSERT t", "ERROR 23505"),
        ("ROLLBACK", "ROLLBACK"),
        ("NOTIFICATION news", "NOTIFICATION"),
        ("SELECT t", "SELECT 60000"),
        ("UPDATE t", "ERROR 23505"),
        ("DELETE t", "DELETE 1"),
    } <= {*seen}


def test_each_fault_on_a_commit_leaves_postgres_as_it_says(project):
    stored = sql("DELETE FROM t RETURNING n", [{"n": 1}])
    empty = sql("SELECT n FROM t")
    passes(
        project,
        POSTGRES,
        *(fault("drop_request", "COMMIT"), client("commit", prints="OperationalError"), empty),
        *(fault("drop_response", "COMMIT"), client("commit", prints="OperationalError"), stored),
        *(fault("cut_response", "COMMIT"), client("commit", prints="OperationalError"), stored),
        *(fault("respond", "COMMIT"), client("commit", prints="SerializationFailure"), empty),
        *(fault("late", "COMMIT", id="slow"), client("commit", prints="OperationalError"), empty),
        *({"fault": {"release": "slow"}}, stored),
        *(fault("kill_callee_after", "COMMIT"), client("commit", prints="OperationalError")),
        *({"service": {"name": "db", "state": "started"}}, stored),
    )


def test_a_late_commit_whose_lock_stops_the_retry_is_released(project):
    late = {"link": LINK, "do": "late", "match": {"operation": "COMMIT"}}
    play = write(
        project, POSTGRES, [client("insert_until_done")], faults=[late], invariants=[sql("TABLE t", [{"n": 1}])]
    )

    ran = project.cyberlab("run", play)

    assert ran.code == 0, ran.out
    inserts = [each for each in exchanges(ran) if each["operation"] == "INSERT t"]
    assert [each["reply"]["result"] for each in inserts] == ["INSERT 0 1", "INSERT 0 0"]


def test_two_clients_of_redis_are_read_in_both_versions(project):
    seen = passes(
        project,
        REDIS,
        client("redis_tour", "2", prints="2 None a b"),
        client("redis_tour", "3", prints="2 None a b"),
        redis_cli("GET", "n", url=URL, prints="2"),
    )

    tour = [
        "MULTI",
        "DEL n",
        "INCRBY n",
        "INCRBY n",
        "EXEC",
        "LPUSH jobs",
        "PUBLISH news",
        "MESSAGE news",
        "BRPOP jobs",
    ]
    assert [operation for operation, _ in seen] == [*tour, *tour, "GET n"]


def test_a_transaction_in_redis_is_whole_or_absent_under_a_fault(project):
    nothing = redis_cli("EXISTS", "n", "m", prints="0")
    passes(
        project,
        REDIS,
        *(fault("respond", "INCRBY m"), client("transact", prints="ResponseError"), nothing),
        *(fault("respond", "EXEC"), client("transact", prints="ExecAbortError"), nothing),
        *(fault("drop_request", "EXEC"), client("transact", prints="ConnectionError"), nothing),
        *(fault("kill_callee_after", "EXEC"), client("transact", prints="ConnectionError")),
        *({"service": {"name": "db", "state": "started"}}, redis_cli("EXISTS", "n", "m", prints="2")),
    )


def test_a_popped_job_can_be_lost_on_its_way(project):
    passes(
        project,
        REDIS,
        redis_cli("LPUSH", "jobs", "a", prints="1"),
        fault("drop_response", "BRPOP jobs"),
        {"command": ["redis-cli", "-u", URL, "BRPOP", "jobs", "1"], "expect": {"rc": 1, "stdout": ""}},
        redis_cli("LLEN", "jobs", prints="0"),
    )


def test_exploration_finds_that_a_retry_repeats_a_push_and_passes_the_fix(project):
    quick = {"retry_wait": 0, "timeout": 0.1}

    def explored(task, count):
        once = {"command": ["redis-cli", "-u", "{{ services.db.url }}", count, "credits"]}
        once["expect"] = {"that": "response.stdout in ['0', '1']"}
        return explore(project, write(project, REDIS, [task], invariants=[once], explore=quick))

    ran, summary = explored(client("credit"), "LLEN")

    assert ran.code == 1, ran.out
    violating = {cell.fault for cell in summary.cells if cell.violations}
    assert violating == {"drop_response", "cut_response", "late"}
    assert_covered_and_clean(*explored(client("credit", "once"), "SCARD"))


def test_tcp_loses_a_reply_of_mariadb(project):
    options = ["--no-defaults", "--datadir=data", "--user=root", "--innodb-log-file-size=4M"]
    own = ["--bind-address=127.0.0.1", "--port={{ port }}", "--socket=s", "--skip-grant-tables"]
    db = {"protocol": "tcp", "command": [MARIADB, *options, *own], "files": {"data/.keep": ""}, "ready": "tcp"}
    db["command"][2] = "--datadir={{ data_dir }}/data"
    passes(
        project,
        {"services": {"db": db}},
        client("mysql", "CREATE DATABASE d", "CREATE TABLE d.t (n int)"),
        fault("drop_response", "turn", nth=3),
        client("mysql", "INSERT INTO d.t VALUES (7)", prints="2013"),
        client("mysql", "SELECT n FROM d.t", prints="((7,),)"),
    )


def test_a_fault_that_no_session_can_meet_is_refused(project):
    ran = project.cyberlab("run", write(project, REDIS, [fault("duplicate", "*"), client("credit")]))

    assert ran.code == 3
    assert "no network or server can cause duplicate on redis" in ran.out


def test_a_link_with_the_wrong_protocol_names_the_right_one(project):
    lab = {"services": {"db": {"use": "redis", "protocol": "http"}}}
    tasks = [redis_cli("PING", url=URL, prints="PONG"), {"assert": {"that": f"exchanges('{LINK}') == []"}}]

    ran = project.cyberlab("run", write(project, lab, tasks))

    assert ran.code == 3
    assert "db seems to need `protocol: redis`" in ran.out
