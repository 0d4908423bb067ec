"""Compose itself. It resolves the files and builds the images, and is never asked to start anything."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from cyberlab.model.errors import CouldNotRun

INSTALL = "sudo apt-get install docker-compose-plugin  (Debian 13: docker-compose; Ubuntu: docker-compose-v2)"

_TIMEOUT = 60


class Compose(NamedTuple):
    command: tuple[str, ...]
    version: str


@cache
def installed() -> Compose | None:
    """Version 1 cannot print a resolved file as JSON, so it is left out. Some builds call themselves `dev`."""
    for name, *words in (("docker", "compose"), ("docker-compose",)):
        if path := shutil.which(name):
            with suppress(OSError, subprocess.TimeoutExpired):
                asked = subprocess.run(
                    [path, *words, "version", "--short"], capture_output=True, timeout=_TIMEOUT
                )
                version = os.fsdecode(asked.stdout).strip().removeprefix("v")
                if asked.returncode == 0 and not version.startswith("1."):
                    return Compose((path, *words), version)
    return None


def command() -> tuple[str, ...]:
    if not (compose := installed()):
        raise CouldNotRun(
            "a Compose lab needs `docker compose`, or a `docker-compose` of version 2 or later on PATH. "
            f"To mend it: {INSTALL}"
        )
    return (*compose.command, "--ansi", "never")


def ask(arguments: Sequence[str], given: bytes) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run([*command(), *arguments], input=given, capture_output=True, timeout=_TIMEOUT)
    except subprocess.TimeoutExpired:
        raise CouldNotRun(f"Compose did not answer within {_TIMEOUT} s") from None
