"""One lab, from the moment that its ports are reserved until nothing of it is left."""

import asyncio
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyberlab.errors import CouldNotRun, suggestion
from cyberlab.lab import collection, state
from cyberlab.lab import messages as m
from cyberlab.lab.client import Client
from cyberlab.lab.endpoint import Endpoint
from cyberlab.lab.journal import Journal
from cyberlab.lab.ports import Ports
from cyberlab.lab.processes import ForkServer
from cyberlab.lab.proxy import Proxy
from cyberlab.lab.service import DidNotStart, Service, environment
from cyberlab.lab.switchboard import Switchboard

if TYPE_CHECKING:
    from cyberlab.lab.authority import Authority

_GLANCE = 0.005


class Lab:
    def __init__(self, root: Path, artifacts: Path, forks: ForkServer, journal: Journal) -> None:
        self._root = root
        self._data = root / "data"
        self._scratch = root / "tmp"
        self._artifacts = artifacts
        self._forks = forks
        self._journal = journal
        self._ports = Ports()
        self._authority: Authority | None = None
        self._services: dict[str, Service] = {}
        self._switchboard = Switchboard(self._services, journal)
        self._proxy = Proxy(self._switchboard)
        self._client = Client(self._switchboard)

    def open(self, call: m.Open) -> m.Opened:
        self._data.mkdir()
        self._scratch.mkdir()
        if call.authority:
            from cyberlab.lab.authority import Authority

            self._authority = Authority(self._root)
        addresses = {}
        for name, outline in call.services.items():
            endpoint = Endpoint(
                self._ports.reserve(), self._authority.client if self._authority and outline.tls else None
            )
            data_dir = self._data / name
            data_dir.mkdir()
            self._services[name] = Service(name, endpoint, data_dir, self._scratch, self._forks, self._journal)
            ports = {port: self._ports.reserve() for port in outline.ports}
            addresses[name] = m.Address(endpoint.port, endpoint.url, ports, str(data_dir))
        return m.Opened(addresses, self._authority.paths if self._authority else {})

    async def perform(self, call: m.Call) -> object:  # noqa: C901
        match call:
            case m.Http():
                return await self._client.send(call, self._service(call.service))
            case m.Poll():
                return await self._client.send(call.request, self._service(call.request.service), polling=True)
            case m.OpenLinks():
                return {link: await self._open_link(*link.split("->")) for link in call.links}
            case m.Launch():
                await self._launch(call)
            case m.Control():
                return await self._service(call.name).control(call)
            case m.Sql():
                return await asyncio.to_thread(state.run_sql, call, self._path(call.service, call.db))
            case m.File():
                source = None if call.src is None else self._path(call.service, call.src)
                return state.change_file(call, self._path(call.service, call.path), source)
            case m.Command():
                return await self._command(call)
            case m.Fault():
                return self._switchboard.arm(call)
            case m.Wait():
                await self._switchboard.wait(call.wait, call.timeout)
            case m.Release():
                await self._switchboard.release(call.release)
            case m.Follow():
                self._switchboard.follow(call)
            case m.ReleaseLate():
                return await self._switchboard.release_late()
            case m.Rest():
                return await self._rest(call)
            case m.Heal():
                return await self._switchboard.heal()
            case m.Renew():
                await self._renew(call)
            case m.Collect():
                return await self._collect(call)
            case _:
                raise CouldNotRun(f"an open lab does not take {type(call).__name__}")
        return None

    async def close(self) -> None:
        for service in self._services.values():
            service.abandon()
        self._client.close()
        self._switchboard.forget()
        try:
            await self._forks.kill_all()
        finally:
            await self._proxy.close()
            self._ports.release()
            shutil.rmtree(self._artifacts, ignore_errors=True)
            shutil.rmtree(self._root)

    async def _open_link(self, caller: str, callee: str) -> str:
        tls = self._authority.server if self._authority and self._service(callee).endpoint.tls else None
        return await self._proxy.listen(caller, callee, tls)

    async def _launch(self, call: m.Launch) -> None:
        starts: dict[str, asyncio.Task[None]] = {}

        async def start(name: str) -> None:
            for earlier in call.programs[name].after:
                await starts[earlier]
            await self._services[name].start()

        for name, program in call.programs.items():
            self._services[name].program = program
            if program.autostart:
                starts[name] = asyncio.create_task(start(name))
        try:
            await asyncio.gather(*starts.values())
        finally:
            for task in starts.values():
                task.cancel()
            await asyncio.gather(*starts.values(), return_exceptions=True)

    async def _renew(self, call: m.Renew) -> None:
        await asyncio.gather(*(s.renew() for name, s in self._services.items() if name not in call.keep))
        self._client.close()
        self._switchboard.forget()
        self._journal.restart_clock()

    async def _rest(self, call: m.Rest) -> bool:
        """A fault may kill a service again as it starts, or as it takes up its work."""
        activity, deadline = self._switchboard.activity, time.monotonic() + call.timeout
        activity.watch(call.ignore)
        while True:
            if call.revive and (dead := [service for service in self._services.values() if service.is_dead]):
                await asyncio.gather(*(service.start() for service in dead))
                activity.stir()
            is_whole = not (call.revive and any(service.is_dead for service in self._services.values()))
            if is_whole and (call.quiet is None or activity.is_quiet_for(call.quiet)):
                return True
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(_GLANCE)

    async def _command(self, call: m.Command) -> dict[str, Any]:
        folder = self._service(call.service).data_dir if call.service else self._scratch
        env = environment(folder, self._scratch) | call.env
        code, stdout, stderr = await self._forks.run(call.argv, env, folder, call.timeout, call.stdin)
        return {"rc": code, "stdout": stdout.removesuffix("\n"), "stderr": stderr.removesuffix("\n")}

    async def _collect(self, call: m.Collect) -> m.Collected:
        """A service that the play left dead or paused is brought back to give its evidence."""
        for name in {request.service for request in call.evidence.values()}:
            if self._service(name).has_started:
                with suppress(DidNotStart):
                    await self._services[name].start()
        return await collection.collect(call, self._services, self._artifacts)

    def _path(self, service: str, name: str) -> Path:
        return state.inside(self._data, self._service(service).data_dir, name)

    def _service(self, name: str) -> Service:
        if name not in self._services:
            raise CouldNotRun(f"the lab has no service `{name}`. {suggestion(name, self._services)}")
        return self._services[name]
