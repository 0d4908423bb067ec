"""The engines that people have, as a stand-in describes them in the words of Docker's API."""

import json
import socketserver
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from cyberlab.lab.images import engine

DOCKER = {"Architecture": "x86_64", "MemoryLimit": True, "PidsLimit": True, "CgroupDriver": "systemd"}
PLAY = "- {lab: {services: {a: {command: [sleep, '9']}}}, tasks: [assert: {that: true}]}"


@pytest.fixture
def engine_that_says(monkeypatch):
    info = {"ApiVersion": "1.41"}

    class Describing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(info).encode())

    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.UnixStreamServer(f"{folder}/s", Describing) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/s")
        yield lambda **changes: info.update(DOCKER | changes) or {"DOCKER_HOST": f"unix://{folder}/s"}
        server.shutdown()


@pytest.mark.parametrize(("said", "machine"), [("amd64", "x86_64"), ("arm64", "aarch64"), ("x86_64", "x86_64")])
def test_podman_s_names_for_an_architecture_are_understood(engine_that_says, said, machine):
    engine_that_says(Architecture=said)
    assert engine.machine(engine.connect()) == machine


@pytest.mark.parametrize(
    ("info", "remedy"),
    [
        ({"CgroupDriver": "none", "SecurityOptions": ["name=rootless"]}, "delegate `memory` and `pids`"),
        ({"MemoryLimit": False}, "cgroup_enable=memory"),
    ],
)
def test_an_engine_that_would_drop_limits_is_refused(project, engine_that_says, info, remedy):
    ran = project.play(PLAY, "-c", "docker", env=engine_that_says(**info))
    assert (ran.code, "cannot limit a container's memory" in ran.out, remedy in ran.out) == (3, True, True)


def test_an_engine_behind_ssh_is_given_the_command_that_forwards_it(project):
    project.write("hidden/paramiko.py", "raise ImportError")
    env = {"DOCKER_HOST": "ssh://me@127.0.0.1:1", "PYTHONPATH": "hidden"}
    ran = project.play(PLAY, "-c", "docker", env=env)
    assert (ran.code, "is behind ssh://" in ran.out, "ssh -fNL" in ran.out) == (3, True, True)
