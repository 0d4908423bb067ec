"""Starts a local supervisor. It imports next to nothing, so that one can start before the runner has loaded."""

import os
import socket
import subprocess
import sys
from typing import NamedTuple

# What it takes to find programs and start this Python. Nothing else of the environment reaches the lab.
_INHERITED = ("PATH", "TMPDIR", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")


class Launched(NamedTuple):
    """If it is never used, it ends by itself when the runner does."""

    process: subprocess.Popen[bytes]
    control: socket.socket
    """Each socket that is sent over it becomes the stream of one more lab."""


def launch() -> Launched:
    control, its_input = socket.socketpair()
    with its_input:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cyberlab.supervisor", "--shared"],
            stdin=its_input.fileno(),
            stdout=subprocess.DEVNULL,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ} | {"LANG": "C.UTF-8"},
            start_new_session=True,  # Ctrl-C must reach the runner alone, which has a bundle to write
        )
    return Launched(process, control)
