"""One round trip of a stock client through a link, and to the server directly."""

import json
import sys
from functools import partial
from pathlib import Path

import psycopg
import redis

from tests.bench.measure import Row, interleaved, ms, run, timed
from tests.support import BIN, ROOT

TRIPS = 500
SERVICES = {
    "postgres": {"use": "postgres"},
    "redis": {"use": "redis"},
    "tcp": {"use": "redis", "protocol": "tcp"},
}


def round_trip(url):
    if url.startswith("postgresql:"):
        return partial(psycopg.connect(url, autocommit=True).execute, "SELECT datname FROM pg_database")
    return partial(redis.Redis.from_url(url).get, "key")


def measure(out, *urls):
    """This runs inside the lab."""
    trips = {url: round_trip(url) for url in urls}
    times = interleaved({url: timed(lambda url=url: [trips[url]() for _ in range(TRIPS)]) for url in urls}, 7)
    Path(out).write_text(json.dumps([times[url] / TRIPS for url in urls]))


def rows(folder):
    for name, service in SERVICES.items():
        urls = ["{{ links['client->db'] }}", "{{ services.db.url }}"]
        argv = [sys.executable, "-m", __name__, str(folder / "out"), *urls]
        task = {"command": {"argv": argv, "env": {"PYTHONPATH": str(ROOT)}}, "expect": {"rc": 0}}
        (folder / "play.yaml").write_text(json.dumps([{"lab": {"services": {"db": service}}, "tasks": [task]}]))
        run(BIN / "cyberlab", "run", "play.yaml", "--keys", folder / "keys", cwd=folder)
        linked, direct = json.loads((folder / "out").read_text())
        yield Row(f"A read on `{name}`, through a link and directly", f"{ms(linked)}, {ms(direct)}")


if __name__ == "__main__":
    measure(*sys.argv[1:])
