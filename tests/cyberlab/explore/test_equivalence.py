"""Skipping equivalent schedules loses no outcome: each test compares with `--exhaustive`."""

import json
import shutil
from pathlib import Path

import pytest

from cyberlab.explore.equivalence import ROLLED_BACK
from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore
from tests.cyberlab.lab.plays import call
from tests.support import lacking

pytestmark = pytest.mark.slow

SHOP = """
import os, psycopg
from http.server import BaseHTTPRequestHandler, HTTPServer

class Shop(BaseHTTPRequestHandler):
    def do_POST(self):
        step = "begun"
        try:
            with psycopg.connect(os.environ["DB"]) as db:
                db.execute("INSERT INTO steps VALUES ('ordered')")
                step = "ordered"
            with psycopg.connect(os.environ["DB"], autocommit=True) as db:
                step = "committed"
                db.execute("INSERT INTO steps VALUES ('paid')")
                step = "paid"
        except psycopg.Error:
            pass
        self.send_response(200)
        self.send_header("Step", step)
        self.end_headers()

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Shop).serve_forever()
"""


def noted(outcome):
    """An invariant that adds a line to `outcomes`. That stands for every invariant over the outcome."""
    command = ["sh", "-c", 'echo "$1" >>"$0"', "{{ lab_dir }}/outcomes", f"{{{{ {outcome} | tojson }}}}"]
    return {"command": command, "expect": {"rc": 0}}


def compare(project, *arguments):
    summaries, outcomes = [], []
    for more in ((), ("--exhaustive",)):
        ran, summary = explore(project, *arguments, "--retry-wait", 0, *more)
        assert_covered_and_clean(ran, summary)
        summaries.append(summary)
        outcomes.append({*(file := project.folder / "outcomes").read_text().splitlines()})
        file.unlink()
    assert outcomes[0] == outcomes[1]
    assert summaries[0].tally.tried + sum(summaries[0].equivalent.values()) == summaries[1].tally.tried
    return summaries[0].equivalent, outcomes[0]


def test_a_statement_that_is_rolled_back(project):
    if not (shutil.which("initdb") or [*Path("/usr/lib/postgresql").glob("*/bin/initdb")]):
        lacking("PostgreSQL is not installed")
    project.write("shop.py", SHOP)
    env = {"PORT": "{{ port }}", "DB": "{{ link('db') }}"}
    shop = {"command": ["python", "{{ lab_dir }}/shop.py"], "env": env, "ready": "tcp"}
    play = {
        "lab": {
            "services": {"db": {"use": "postgres"}, "shop": shop},
            "setup": [{"sql": {"service": "db", "query": "CREATE TABLE steps (step text)"}}],
        },
        "tasks": [call(service="shop") | {"register": "got"}],
        "invariants": [
            {"sql": {"service": "db", "query": "SELECT step FROM steps"}, "register": "stored"},
            noted("[got.headers.step if got.status else none, stored.rows]"),
        ],
        "explore": {"links": ["shop->db"], "faults": ["drop_*", "kill_caller_*"]},
    }

    skipped, outcomes = compare(project, project.write("play.yaml", json.dumps([play])))

    assert skipped == {ROLLED_BACK: 2}, "for the first INSERT, but not for COMMIT or the INSERT after it"
    assert len(outcomes) == 9
