"""Supervisors on this machine. Each holds many labs, which share its warm processes."""

import asyncio
import shutil
import socket
from contextlib import suppress
from pathlib import Path

from cyberlab.lab.channel import Channel
from cyberlab.lab.connections.launch import Launched, launch
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.stack import Member
from cyberlab.system import machine

_TIMEOUT = 30
_CORES_FOR_EACH = 2
"""A supervisor can use one core, and the services of its labs use at least as much."""


class Local:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.channel = Channel(reader, writer.write, lambda: "")
        self.facts = {"connection": "local"}
        self.members: dict[str, Member] = {}
        self._writer = writer

    def locate(self, folder: Path) -> str:
        return str(folder)

    async def fetch(self, folder: str, destination: Path) -> None:
        shutil.copytree(folder, destination, dirs_exist_ok=True)

    async def close(self) -> None:
        self._writer.close()


class Supervisors:
    def __init__(self, launched: Launched | None = None) -> None:
        """`launched` is one that got a head start."""
        self._connections: dict[Launched, list[Local]] = {launched: []} if launched else {}

    async def connect(self) -> Local:
        supervisor = self._least_used()
        stream, theirs = socket.socketpair()
        with theirs, suppress(ConnectionError):  # then the stream closes, and the first call says so
            socket.send_fds(supervisor.control, [b"S"], [theirs.fileno()])
        connection = Local(*await asyncio.open_connection(sock=stream))
        self._connections[supervisor].append(connection)
        return connection

    async def close(self) -> None:
        """Return once nothing is left, or raise `CouldNotRun`."""
        for supervisor in self._connections:
            supervisor.control.close()
        while self._connections:
            process = self._connections.popitem()[0].process
            try:
                await asyncio.wait_for(asyncio.to_thread(process.wait), _TIMEOUT)
            except TimeoutError:
                process.kill()
                raise CouldNotRun(f"the lab's supervisor did not stop within {_TIMEOUT} s") from None

    def _least_used(self) -> Launched:
        sound = {
            supervisor: len(connections)
            for supervisor, connections in self._connections.items()
            if not any(each.channel.broken for each in connections)
        }
        if all(sound.values()) and len(sound) < max(machine.cores() // _CORES_FOR_EACH, 1):
            self._connections[fresh := launch()] = []
            return fresh
        return min(sound, key=sound.__getitem__)
