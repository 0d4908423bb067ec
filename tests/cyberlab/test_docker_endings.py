"""However and whenever the runner ends, no container, volume or process is left."""

import os
import signal
import socket
import socketserver
import tempfile
import threading
import uuid
from contextlib import contextmanager, suppress

import docker
import pytest

from tests.hardening.engine import command_line, container_of, lab_image, leftovers, watchdog_of
from tests.support import eventually

pytestmark = [pytest.mark.docker, pytest.mark.slow]

WAITING = """
- name: It waits
  lab:
    services:
      idle: {command: [sh, -c, "touch /tmp/ready; exec sleep 600"]}
  tasks:
    - command: {argv: [sleep, "600"], timeout: 600}
"""


class Relay(socketserver.ThreadingUnixStreamServer):
    """Stands before the real engine, and holds back the first request that contains `mark`."""

    daemon_threads = True

    def __init__(self, path, mark):
        super().__init__(path, None)
        self.mark = mark
        self.holding, self.released, self.answered = (threading.Event() for _ in range(3))

    def finish_request(self, client, _):
        with socket.socket(socket.AF_UNIX) as upstream:
            upstream.connect(docker.from_env().api._custom_adapter.socket_path)
            held = threading.Event()
            threading.Thread(target=self._pass_replies, args=(upstream, client, held), daemon=True).start()
            with suppress(OSError):
                while data := client.recv(65536):
                    if self.mark in data and not self.holding.is_set():
                        self.holding.set()
                        self.released.wait(60)
                        held.set()
                    upstream.sendall(data)
                if held.is_set():
                    self.answered.wait(60)
                upstream.shutdown(socket.SHUT_RDWR)

    def _pass_replies(self, upstream, client, held):
        with suppress(OSError):
            while data := upstream.recv(65536):
                if held.is_set():
                    self.answered.set()
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)


@contextmanager
def relay_holding(mark):
    with tempfile.TemporaryDirectory() as folder, Relay(f"{folder}/engine", mark) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()


def assert_nothing_is_left(runner, watchdog, name, number):
    out, _ = runner.communicate(timeout=60)
    if number == signal.SIGKILL:
        eventually(lambda: not command_line(watchdog), "the watchdog to finish")
    else:
        assert runner.returncode == 3, out
        assert "Traceback" not in out
    assert not command_line(watchdog)
    assert leftovers(name) == []


def running(runner):
    container = container_of(runner)
    eventually(lambda: container.exec_run("test -e /tmp/ready").exit_code == 0, "the service to start")
    return container


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
@pytest.mark.parametrize("moment", ["/containers/create", "/attach", "/start"])
def test_a_signal_while_the_container_is_being_made(project, moment, number):
    project.write("play.yaml", WAITING)
    lab_image()
    with relay_holding(moment.encode()) as relay:
        env = {"DOCKER_HOST": f"unix://{relay.server_address}"}
        with project.start("run", "play.yaml", "-c", "docker", env=env) as runner:
            watchdog, name = watchdog_of(runner)
            assert relay.holding.wait(60)
            runner.send_signal(number)
            relay.released.set()
            assert relay.answered.wait(60)
            assert_nothing_is_left(runner, watchdog, name, number)


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name
)
def test_a_signal_during_a_play(project, number):
    project.write("play.yaml", WAITING)
    with project.start("run", "play.yaml", "-c", "docker", start_new_session=True) as runner:
        watchdog, name = watchdog_of(runner)
        running(runner)
        assert len(leftovers(name)) == 3, "a container and its two volumes"
        os.killpg(runner.pid, number)
        assert_nothing_is_left(runner, watchdog, name, number)
    assert len(project.bundles()) == (number != signal.SIGKILL)


def test_a_started_container_goes_even_if_the_watchdog_dies_too(project):
    project.write("play.yaml", WAITING)
    with project.start("run", "play.yaml", "-c", "docker") as runner:
        watchdog, name = watchdog_of(runner)
        running(runner)
        os.kill(watchdog, signal.SIGKILL)
        runner.kill()
    eventually(lambda: not leftovers(name), "the container to go by itself")


def test_a_container_that_is_killed_makes_the_run_inconclusive(project):
    project.write("play.yaml", WAITING)
    with project.start("run", "play.yaml", "-c", "docker") as runner:
        container = running(runner)
        container.kill()
        out, _ = runner.communicate(timeout=60)
    assert runner.returncode == 3
    assert "Its container was stopped" in out
    assert leftovers(container.name) == []


def test_a_signal_during_a_build_ends_the_build(project):
    mark = uuid.uuid4().hex
    project.write("Dockerfile", f"FROM cyberguard/lab:local\nRUN sleep 600 # {mark}\n")
    project.write("play.yaml", WAITING.replace("  lab:\n", "  lab:\n    dockerfile: Dockerfile\n"))

    def building():
        return [each for each in docker.from_env().api.containers(all=True) if mark in each["Command"]]

    with project.start("run", "play.yaml", "-c", "docker") as runner:
        eventually(lambda: building() or runner.poll() is not None, "the build to start", 300)
        assert building(), runner.stdout.read()
        runner.terminate()
        out, _ = runner.communicate(timeout=20)
    assert runner.returncode == 3, out
    eventually(lambda: not building(), "the build's container to go")
