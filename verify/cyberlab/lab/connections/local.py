"""A supervisor on this machine."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from cyberlab.errors import CouldNotRun
from cyberlab.lab.channel import Channel
from cyberlab.lab.connections.base import Needs

# What it takes to find programs and start this Python. Nothing else of the environment reaches the lab.
_INHERITED = ("PATH", "TMPDIR", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")
_PATIENCE = 30


async def connect(needs: Needs) -> "Local":
    ours, theirs = socket.socketpair()
    replies, its_output = socket.socketpair()
    with theirs, its_output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cyberlab.lab.supervisor"],
            stdin=theirs.fileno(),
            stdout=its_output.fileno(),
            env={name: os.environ[name] for name in _INHERITED if name in os.environ} | {"LANG": "C.UTF-8"},
            start_new_session=True,  # Ctrl-C must reach the runner alone, which has a bundle to write
        )
    _, writer = await asyncio.open_connection(sock=ours)
    reader, unused = await asyncio.open_connection(sock=replies)
    return Local(process, Channel(reader, writer.write, lambda: ""), (writer, unused))


class Local:
    def __init__(
        self, process: subprocess.Popen[bytes], channel: Channel, writers: tuple[asyncio.StreamWriter, ...]
    ) -> None:
        self.channel = channel
        self.facts = {"connection": "local"}
        self._process = process
        self._writers = writers

    def locate(self, folder: Path) -> str:
        return str(folder)

    async def fetch(self, folder: str, destination: Path) -> None:
        shutil.copytree(folder, destination, dirs_exist_ok=True)

    async def close(self) -> None:
        for writer in self._writers:
            writer.close()
        try:
            await asyncio.to_thread(self._process.wait, _PATIENCE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            raise CouldNotRun(f"the lab's supervisor did not stop within {_PATIENCE} s") from None
