"""One round trip of a stock client through a link, and to the server directly."""

import json
import sys
from functools import partial
from pathlib import Path

import httpx
import psycopg
import redis
import websocket

from tests.bench.measure import Row, interleaved, ms, run, timed
from tests.cyberlab.stores import etcd, rabbit, test_grpc, test_web
from tests.support import BIN, ROOT

TRIPS = 100  # Hypercorn ends a connection after 1,000
WEB = test_web.LAB["services"]["db"]
SERVICES = {
    "HTTP/1": WEB,
    "HTTP/2": WEB,
    "WebSocket": WEB,
    "gRPC": test_grpc.lab()["services"]["db"],
    "PostgreSQL": {"use": "postgres"},
    "Redis": {"use": "redis"},
    "AMQP": {"use": "rabbitmq"},
    "TCP": {"use": "redis", "protocol": "tcp"},
}


def round_trip(protocol, url):
    match protocol:
        case "HTTP/1" | "HTTP/2":
            return partial(httpx.Client(http1=protocol == "HTTP/1", http2=protocol == "HTTP/2").get, url)
        case "WebSocket":
            socket = websocket.create_connection(url.replace("http", "ws"))
            return lambda: socket.send("hi") and socket.recv()
        case "gRPC":
            return partial(etcd.channel(url).unary_unary(etcd.RANGE), etcd.message(b"key"))
        case "PostgreSQL":
            return partial(psycopg.connect(url, autocommit=True).execute, "SELECT datname FROM pg_database")
        case "AMQP":
            (channel := rabbit.channel(url)).confirm_delivery()
            return partial(channel.basic_publish, "", "jobs", b"job")
    return partial(redis.Redis.from_url(url).get, "key")


def measure(out, protocol, *urls):
    """This runs inside the lab."""
    trips = {url: round_trip(protocol, url) for url in urls}
    times = interleaved({url: timed(lambda url=url: [trips[url]() for _ in range(TRIPS)]) for url in urls}, 7)
    Path(out).write_text(json.dumps([times[url] / TRIPS for url in urls]))


def rows(folder):
    for name, service in SERVICES.items():
        urls = ["{{ links['client->db'] }}", "{{ services.db.url }}"]
        argv = [sys.executable, "-m", __name__, str(folder / "out"), name, *urls]
        task = {"command": {"argv": argv, "env": {"PYTHONPATH": str(ROOT)}}, "expect": {"rc": 0}}
        (folder / "play.yaml").write_text(json.dumps([{"lab": {"services": {"db": service}}, "tasks": [task]}]))
        run(BIN / "cyberlab", "run", "play.yaml", "--keys", folder / "keys", cwd=folder)
        linked, direct = json.loads((folder / "out").read_text())
        yield Row(f"A round trip on {name}, through a link and directly", f"{ms(linked)}, {ms(direct)}")


if __name__ == "__main__":
    measure(*sys.argv[1:])
