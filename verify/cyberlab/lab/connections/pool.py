"""Keeps connections open between plays. Each play still gets a fresh lab."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from cyberlab.lab.connections.base import Connection, Needs
from cyberlab.lab.connections.launch import Launched
from cyberlab.lab.connections.local import Supervisors


class Pool:
    def __init__(self, kind: str, launched: Launched | None = None) -> None:
        """`launched` is a local supervisor that got a head start, for the first play."""
        self.kind = kind
        self._local = Supervisors(launched)
        self._idle: list[tuple[Needs, Connection]] = []

    @asynccontextmanager
    async def lease(self, needs: Needs) -> AsyncIterator[Connection]:
        connection = await self._take(needs)
        try:
            yield connection
        finally:
            self._idle.append((needs, connection))

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        closing = [*(connection.close() for _, connection in idle), self._local.close()]
        for failure in await asyncio.gather(*closing, return_exceptions=True):
            if failure:
                raise failure

    async def _take(self, needs: Needs) -> Connection:
        kind = self._kind(needs)
        for index, (met, connection) in enumerate(self._idle):
            if (met == needs or self._kind(met) == kind == "local") and not connection.channel.broken:
                return self._idle.pop(index)[1]
        if self._idle:  # so there are never more connections than plays that run at once
            await self._idle.pop(0)[1].close()
        if kind == "local":
            return await self._local.connect()
        fresh: Connection = await import_module(f"cyberlab.lab.connections.{kind}").connect(needs)
        return fresh

    def _kind(self, needs: Needs) -> str:
        return "compose" if needs.compose else self.kind
