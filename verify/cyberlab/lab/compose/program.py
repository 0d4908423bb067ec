"""Compose itself. It resolves the files and builds the images, and is never asked to start anything."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from cyberlab.model.errors import CouldNotRun

INSTALL = (
    "sudo apt-get install docker-compose-plugin  "
    "(from Docker's own packages; on Debian 13 it is docker-compose, and on Ubuntu docker-compose-v2)"
)

_TIMEOUT = 60


class NoCompose(CouldNotRun):
    def __init__(self, problem: str) -> None:
        super().__init__(
            f"{problem}. A Compose lab needs `docker compose`, or a `docker-compose` of version 2 or later on "
            f"PATH. To install it: {INSTALL}"
        )
        self.problem = problem


class Compose(NamedTuple):
    command: tuple[str, ...]
    version: str


def find() -> Compose:
    """Version 1 cannot print a resolved file as JSON. Some builds call their version `dev`."""
    if not (compose := installed()):
        raise NoCompose("Docker Compose is not installed")
    if compose.version.startswith("1."):
        raise NoCompose(f"{compose.command[0]} is version {compose.version}, which is too old")
    return compose


@cache
def installed() -> Compose | None:
    for name, *words in (("docker", "compose"), ("docker-compose",)):
        if path := shutil.which(name):
            with suppress(OSError, subprocess.TimeoutExpired):
                asked = subprocess.run(
                    [path, *words, "version", "--short"], capture_output=True, timeout=_TIMEOUT
                )
                if asked.returncode == 0:
                    return Compose((path, *words), os.fsdecode(asked.stdout).strip().removeprefix("v"))
    return None


def command() -> tuple[str, ...]:
    return (*find().command, "--ansi", "never")


def ask(arguments: Sequence[str], given: bytes) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run([*command(), *arguments], input=given, capture_output=True, timeout=_TIMEOUT)
    except subprocess.TimeoutExpired:
        raise CouldNotRun(f"Compose did not answer within {_TIMEOUT} s") from None
