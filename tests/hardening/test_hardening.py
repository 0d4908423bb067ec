"""Every check holds for each container that the project starts, and fails for one that is not hardened."""

import secrets
import signal
from contextlib import contextmanager
from pathlib import Path

import docker
import pytest
import testinfra

from tests.hardening.checks import CHECKS, Subject
from tests.hardening.compose import compose_project
from tests.hardening.engine import container_of, lab_image
from tests.support import Project, eventually

pytestmark = [pytest.mark.docker, pytest.mark.slow]

HOLD = Path(__file__).parent / "lab/hold.yaml"

every_check = pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)


def subject_in(container, tmp_mb=128):
    host = testinfra.get_host(f"docker://{container.id}")
    secret = eventually(lambda: host.run("cat /tmp/planted").stdout.strip(), "the services to start", 60)
    container.reload()
    return Subject(host, container.attrs, secret, tmp_mb)


@contextmanager
def started_by_the_runner(folder, image, tmp_mb):
    project = Project(folder)
    project.write("hold.yaml", HOLD.read_text().replace("image: lab", f"image: {image}"))
    with project.start("run", "hold.yaml", "-c", "docker") as runner:
        try:
            yield subject_in(container_of(runner), tmp_mb)
        finally:
            runner.send_signal(signal.SIGINT)
            runner.communicate(timeout=60)


@contextmanager
def started_by_compose(folder):
    playbook = {"lab": {"volumes": [f"{HOLD.parent}:/lab:ro"]}}
    with compose_project(
        "compose.lab.yaml", folder, playbook, lab_image(), PLAYBOOK="/lab/hold.yaml"
    ) as compose:
        compose("up", "--detach")
        yield subject_in(docker.from_env().containers.get(compose("ps", "--quiet", "lab").strip()))


STARTERS = {
    "docker-py": lambda folder: started_by_the_runner(folder, "lab", 128),
    "compose": started_by_compose,
    "cluster": lambda folder: started_by_the_runner(folder, "cluster", 1024),
}


@pytest.fixture(scope="module", params=STARTERS)
def hardened(request, tmp_path_factory):
    with STARTERS[request.param](tmp_path_factory.mktemp("hardened")) as subject:
        yield subject


@pytest.fixture(scope="module")
def unhardened():
    """Docker's defaults, and each of the habits that the checks are there to catch."""
    secret = secrets.token_hex(24)
    script = f"""
        install -m 4755 /usr/bin/true /usr/bin/cc
        python -c 'import os, socket, time; s = socket.create_server(("", 8000)); os.fork() or os.execlp(
            "sh", "sh", "-c", "echo $TOKEN >/tmp/planted"); time.sleep(600)' {secret}
    """
    container = docker.from_env().containers.run(
        lab_image(),
        ["sh", "-ec", script],
        user="root",
        environment={"TOKEN": secret},
        ports={8000: ("127.0.0.1", None)},
        detach=True,
    )
    try:
        yield subject_in(container)
    finally:
        container.remove(force=True, v=True)


@every_check
def test_the_container(hardened, check):
    check(hardened)


@every_check
def test_the_check_fails_without_the_hardening(unhardened, check):
    with pytest.raises(AssertionError):
        check(unhardened)
