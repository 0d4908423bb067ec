"""What a run shows must not depend on which of two processes gets a core first."""

import asyncio
import sys

import pytest

from cyberlab.runtimes.forks import Forks, ForkServer
from tests.cyberlab.lab.plays import LINK, call, seen, write

pytestmark = pytest.mark.slow

SERVICES = """
import os, time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import urlopen

def pass_on(path):
    urlopen(os.environ["COUNTER"] + path, b"").close()

def serve(work):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            work(self.path)
            self.send_response(200)
            self.end_headers()

    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()

def slow():
    serve(lambda path: (time.sleep(0.3 * (path == "/a")), pass_on(path)))
"""


def with_relay(project, entry, play):
    project.write("relays.py", SERVICES)
    return write(
        project, {"lab": {"extends": "counting.yaml", "services": {"relay": {"python": entry}}}} | play
    )


def test_a_late_request_that_could_not_overtake_comes_before_the_next_task(project):
    late = {"link": "client->relay", "do": "late", "before": {"link": LINK, "timeout": 1}}
    play = {
        "faults": [late],
        "tasks": [call("/a"), call("/b"), call("/c", "counter")],
        "invariants": [seen("/b", "/a", "/c")],
    }

    ran = project.cyberlab("run", with_relay(project, "relays:slow", play))

    assert ran.code == 0, ran.out


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(("seconds", "finishes"), [(0.05, True), (600, False)], ids=["busy", "spinning"])
def test_a_shortened_wait_lets_a_busy_service_finish(tmp_path, seconds, finishes):
    code = (
        f"import time; print(); end = time.process_time() + {seconds}\nwhile time.process_time() < end: pass\n"
    )

    async def wait():
        server, output = ForkServer.for_services(tmp_path / "state", [], []), asyncio.Queue()
        try:
            forks, argv = Forks(server, tmp_path), [sys.executable, "-Suc", f"{code}print(); time.sleep(600)"]
            await forks.spawn(argv, {}, tmp_path, output.put_nowait)
            await output.get()
            async with asyncio.timeout(60):
                await forks.await_idle(600)
            await forks.kill_all()
            return not output.empty()
        finally:
            server.close()

    assert asyncio.run(wait()) is finishes
