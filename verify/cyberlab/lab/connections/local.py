"""A supervisor on this machine."""

import asyncio
import shutil
import subprocess
from pathlib import Path

from cyberlab.lab.channel import Channel
from cyberlab.lab.connections.base import Needs
from cyberlab.lab.connections.launch import Launched, launch
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.stack import Member

_TIMEOUT = 30


async def connect(needs: Needs, launched: Launched | None = None) -> "Local":
    process, calls, reports = launched or launch()
    _, writer = await asyncio.open_connection(sock=calls)
    reader, unused = await asyncio.open_connection(sock=reports)
    return Local(process, Channel(reader, writer.write, lambda: ""), (writer, unused))


class Local:
    def __init__(
        self, process: subprocess.Popen[bytes], channel: Channel, writers: tuple[asyncio.StreamWriter, ...]
    ) -> None:
        self.channel = channel
        self.facts = {"connection": "local"}
        self.members: dict[str, Member] = {}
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
            await asyncio.wait_for(asyncio.to_thread(self._process.wait), _TIMEOUT)
        except TimeoutError:
            self._process.kill()
            raise CouldNotRun(f"the lab's supervisor did not stop within {_TIMEOUT} s") from None
