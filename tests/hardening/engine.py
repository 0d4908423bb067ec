"""Finds a test's own things on an engine that others use too."""

from pathlib import Path

import docker

from cyberlab.lab.connections.docker_watchdog import LABEL
from cyberlab.lab.images import builder, engine, targets
from cyberlab.system import linux
from tests.support import eventually


def lab_image():
    return builder.ensure(engine.connect(), targets.bundled_target("lab")).id


def watchdog_of(runner):
    """Its process ID, and the name of the container that it watches."""

    def found():
        assert runner.poll() is None, runner.stdout.read()
        for pid in linux.children_of(runner.pid):
            if "docker_watchdog" in (line := command_line(pid)):
                return pid, line.split()[-1]
        return None

    return eventually(found, "the runner to make a container", 300)


def container_of(runner):
    _, name = watchdog_of(runner)
    (container,) = eventually(lambda: docker.from_env().containers.list(filters={"name": name}), "it to start")
    return container


def leftovers(name):
    api, mine = engine.connect(), {"label": f"{LABEL}={name}"}
    volumes = api.volumes(filters=mine)["Volumes"] or ()
    return [*api.containers(all=True, filters=mine), *volumes, *api.networks(filters=mine)]


def command_line(pid):
    """Empty once the process has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
    except OSError:
        return ""
