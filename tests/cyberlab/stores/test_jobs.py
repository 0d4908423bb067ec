"""Stock job queues need no `ignore`: what they do on a timer is no exchange that a schedule names."""

import shutil
import sys

import pytest

from tests.cyberlab.explore.summaries import explore
from tests.cyberlab.stores.plays import HERE, client, write
from tests.support import ROOT, lacking

pytestmark = pytest.mark.slow

ENV = {"PYTHONPATH": str(HERE), "BANK_URL": "{{ link('bank') }}"}
RQ = {"command": ["rq", "worker", "--with-scheduler", "--url", "{{ link('db') }}"]}
DBOS = {
    "command": [sys.executable, "-m", "jobs", "dbos_work", "{{ link('db') }}"],
    "ready": ["test", "-f", "ready"],
}
QUEUES = {
    "rq": ("redis", RQ, "worker->db BLMOVE rq:queue:default #1"),
    "dbos": ("postgres", DBOS, "worker->db INSERT operation_outputs #1"),
}


@pytest.mark.parametrize("queue", ["rq", pytest.param("dbos", marks=pytest.mark.soak)])
def test_two_explorations_name_the_same_exchanges(project, queue):
    if not (shutil.which("redis-server") and shutil.which("psql")):
        lacking("Redis or PostgreSQL is not installed")
    preset, worker, work = QUEUES[queue]
    services = {"db": {"use": preset}, "worker": worker | {"after": "db", "env": ENV}}
    lab = {"extends": str(ROOT / "playbooks/examples/bank.yaml"), "services": services}
    charged = 'exchanges("worker->bank") | length == 1'
    tasks = [client(f"{queue}_enqueue", script="jobs.py")]
    play = write(
        project, lab, tasks, settle={"until": charged, "quiet": 0.5}, invariants=[{"assert": {"that": charged}}]
    )

    first, second = (explore(project, play, "--budget", 0, "--retry-wait", 1.5)[1] for _ in range(2))

    assert (first.reasons, first.gaps) == (["the budget ran out"], [])
    assert sorted(first.exchanges) == sorted(second.exchanges)
    assert work in first.exchanges
