"""A protocol is one file: dropped into a copy of the package, it is recorded, faulted and explored."""

import shutil
from pathlib import Path

import pytest

import cyberlab
from cyberlab.system import bundled
from tests.cyberlab.explore.summaries import explore
from tests.cyberlab.proxy import lines

pytestmark = pytest.mark.slow

SERVICES = """
import os, socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

def store():
    '''ADD counts only on a connection that has sent LOGIN.'''
    class Session(StreamRequestHandler):
        def handle(self):
            user = None
            for line in self.rfile:
                if line.startswith(b"LOGIN"):
                    user = line.split()[1]
                else:
                    with open("added", "ab") as added:
                        added.write(user or b"nobody")
                self.wfile.write(b"ok\\n")

    open("added", "a").close()
    ThreadingTCPServer.allow_reuse_address = True
    ThreadingTCPServer(("127.0.0.1", int(os.environ["PORT"])), Session).serve_forever()

def app():
    '''It sends ADD again when it gets no answer, as often as its path says.'''
    def add():
        address = "127.0.0.1", urlsplit(os.environ["STORE"]).port
        with suppress(ConnectionError), socket.create_connection(address, 30) as session:  # closed, or reset
            return all(session.sendall(line) or session.recv(9) for line in (b"LOGIN a\\n", b"ADD 1\\n"))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(200 if any(add() for _ in range(int(self.path[1:]))) else 502)
            self.end_headers()

    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
LAB = """
services:
  store: {python: "services:store", protocol: lines, env: {PORT: "{{ port }}"}, ready: tcp}
  app: {python: "services:app", env: {PORT: "{{ port }}", STORE: "{{ link('store') }}"}, ready: tcp}
"""


@pytest.fixture
def extended(project, tmp_path):
    copy = shutil.copytree(Path(cyberlab.__file__).parent, tmp_path / "copy/cyberlab")
    shutil.copy(lines.__file__, copy / "protocols")
    (tmp_path / "playbooks").symlink_to(bundled.PLAYBOOKS)
    project.env |= {"PYTHONPATH": str(copy.parent)}
    project.write("services.py", SERVICES)
    project.write("lab.yaml", LAB)
    return project


def test_it_is_recorded_and_faulted_on_its_one_session(extended):
    ran = extended.play(
        """
        - lab: lab.yaml
          tasks:
            - fault: {link: app->store, do: drop_response, match: {operation: ADD}}
            - {http: {service: app, method: POST, path: /1}, expect: {status: 502}}
            - {file: {service: store, path: added}, expect: {text: a}}
            - fault: {link: app->store, do: late, match: {operation: ADD}, id: late}
            - {http: {service: app, method: POST, path: /1}, expect: {status: 502}}
            - {file: {service: store, path: added}, expect: {text: a}}
            - fault: {release: late}
            - {file: {service: store, path: added}, expect: {text: aa}}
            - assert: {that: "exchanges('app->store', operation='ADD', delivered=true) | length == 2"}
        """
    )

    assert ran.code == 0, ran.out
    assert [
        (each["request"]["text"], each["reply"]["text"], each["caller_got"], each["fault"])
        for each in ran.read("trace.json")["events"]
        if each["type"] == "exchange" and each["link"] == "app->store"
    ] == [
        ("LOGIN a\n", "ok\n", "reply", None),
        ("ADD 1\n", "ok\n", None, "drop_response"),
        ("LOGIN a\n", "ok\n", "reply", None),
        ("ADD 1\n", "ok\n", None, "late"),
    ]


def test_a_fault_that_no_session_allows_is_refused(extended):
    ran = extended.play("[{lab: lab.yaml, tasks: [{fault: {link: app->store, do: duplicate}}]}]")

    assert (ran.code != 0, "can cause duplicate on lines" in ran.out) == (True, True), ran.out


def test_exploration_finds_its_blind_retry(extended):
    playbook = extended.write(
        "play.yaml",
        """
        - lab: lab.yaml
          explore: {retry_wait: 0, links: [app->store], faults: ["!kill_*", "!refuse"], timeout: 0.1}
          tasks:
            - http: {service: app, method: POST, path: /2}
          invariants:
            - {file: {service: store, path: added}, expect: {text: a}}
        """,
    )

    ran, summary = explore(extended, playbook)

    assert ran.code == 1, ran.out
    assert {(cell.exchange.split()[1], cell.fault) for cell in summary.cells if cell.violations} == {
        ("ADD", "drop_response"),
        ("ADD", "late"),
    }
    assert {cell.fault for cell in summary.cells} == {
        "drop_request",
        "drop_response",
        "late",
        "timeout",
        "cut_response",
        "reorder",
    }
