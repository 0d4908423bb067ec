"""Runs the Compose files as they are, under a project name and an image tag of the test's own."""

import json
import os
import platform
import shutil
import subprocess
import uuid
from contextlib import contextmanager, suppress

import docker
import yaml

from cyberlab.lab.images import downloads
from tests.support import ROOT, lacking

PINNED = downloads.Package(
    "linux-64/docker-compose-5.5.1-hfc2019e_0.conda",
    "3e0d851dd1a79de75ae7b07d4821179dac2724d870a76b207a6832670bec1bc0",
    ["docker-compose"],
)


def program():
    if shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode:
        return ["docker", "compose"]
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        lacking("`docker compose` is not installed")
    return downloads.programs_of(PINNED)


class Compose:
    def __init__(self, file, folder, changes, image, env):
        self.name = f"cyberlab-test-{uuid.uuid4().hex[:12]}"
        services = yaml.safe_load((ROOT / file).read_text())["services"]
        override = folder / "override.json"
        override.write_text(
            json.dumps(
                {"services": {each: {"image": image or self.name} | changes.get(each, {}) for each in services}}
            )
        )
        self._command = [*program(), "-p", self.name, "-f", file, "-f", override]
        self._env = os.environ | env

    def __call__(self, *arguments, code=0):
        done = subprocess.run(
            [*self._command, *arguments], cwd=ROOT, env=self._env, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr if code else done.stdout


@contextmanager
def compose_project(file, folder, changes=None, image=None, **env):
    """`image` is one that is built already."""
    compose = Compose(file, folder, changes or {}, image, env)
    try:
        yield compose
    finally:
        compose("down", "--volumes", "--timeout", "0")
        with suppress(docker.errors.NotFound):
            docker.from_env().api.remove_image(compose.name)
