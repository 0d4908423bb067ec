"""One lab, from the moment that its ports are reserved until nothing of it is left."""

import asyncio
import shutil
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cyberlab import protocols
from cyberlab.model.errors import CouldNotRun, suggestion
from cyberlab.model.lab import Address, Outline
from cyberlab.proxy.flight import Link
from cyberlab.proxy.forward import ForwardProxy
from cyberlab.proxy.proxy import Proxy
from cyberlab.rpc import calls
from cyberlab.runtimes import storage
from cyberlab.runtimes.base import Service
from cyberlab.runtimes.forks import Forks
from cyberlab.runtimes.ports import Ports
from cyberlab.runtimes.service import DidNotStart, ProcessService
from cyberlab.runtimes.site import Site
from cyberlab.runtimes.snapshots import Snapshots
from cyberlab.runtimes.warm.templates import Templates
from cyberlab.supervisor import collection
from cyberlab.supervisor.client import Client
from cyberlab.supervisor.outbox import Outbox

if TYPE_CHECKING:
    from cyberlab.supervisor.authority import Authority

_POLL_SECONDS = 0.005


class Place(NamedTuple):
    """What the supervisor gives a lab."""

    root: Path
    artifacts: Path
    forks: Forks
    templates: Templates
    snapshots: Snapshots
    outbox: Outbox


class Lab:
    def __init__(self, place: Place) -> None:
        self._root, self._artifacts, forks, templates, snapshots, self._outbox = place
        self._data = self._root / "data"
        self._proxy = Proxy(self._outbox)
        self._site = Site(
            self._root, forks, templates, snapshots, self._outbox, self._service_changed, self._proxy.may_pass
        )
        self._ports = Ports()
        self._authority: Authority | None = None
        self._services: dict[str, ProcessService] = {}
        self._hostnames: dict[str, str] = {}
        """The stand-in for each."""
        self._forward_proxies: list[ForwardProxy] = []
        self._client = Client(self._proxy)

    def fail(self, error: BaseException) -> None:
        self._proxy.flights.fail(error)

    def open(self, call: calls.Open) -> calls.Opened:
        self._data.mkdir()
        self._site.scratch.mkdir()
        self._hostnames = {host: name for name, outline in call.services.items() for host in outline.hostnames}
        if call.authority:
            from cyberlab.supervisor.authority import Authority

            self._authority = Authority(self._root, self._hostnames)
        addresses = {name: self._add_service(name, outline) for name, outline in call.services.items()}
        return calls.Opened(addresses, self._authority.paths if self._authority else {})

    async def perform(self, call: calls.AnyCall) -> object:
        await self._proxy.releases.await_blocked()
        async with AsyncExitStack() as sharing:
            if isinstance(call, calls.RunSql | calls.ChangeFile | calls.RunCommand):
                with_locks = isinstance(call, calls.RunSql)
                for service in (each for each in self._services.values() if each.is_watched):
                    await sharing.enter_async_context(service.sharing_disk(with_locks=with_locks))
            result = await self._perform(call)
        self._proxy.flights.record_open_replies()
        self._proxy.flights.check()
        return result

    async def close(self) -> None:
        for service in self._services.values():
            service.abandon()
        self._client.disconnect()
        for forward in self._forward_proxies:
            forward.close()
        self._proxy.close()
        try:
            await self._site.forks.kill_all()
            for service in self._services.values():
                self._site.snapshots.take_back(service.data_dir)
        finally:
            self._ports.release()
            shutil.rmtree(self._artifacts, ignore_errors=True)
            await asyncio.to_thread(shutil.rmtree, self._root)

    async def _perform(self, call: calls.AnyCall) -> object:  # noqa: C901
        match call:
            case calls.SendHttp():
                return await self._client.send(call, self._callee(call.service))
            case calls.OpenLink():
                return self._open_link(self._services.get(call.caller), self._service(call.callee))
            case calls.OpenForwardProxy():
                return self._open_forward_proxy(self._services.get(call.caller))
            case calls.Launch():
                return await self._launch(call)
            case calls.ControlService():
                return await self._service(call.name).control(call)
            case calls.RunSql():
                return await asyncio.to_thread(storage.run_sql, call, self._path(call.service, call.db))
            case calls.QueryPostgres():
                from cyberlab.runtimes import postgres

                server = self._callee(call.service)
                return await asyncio.to_thread(postgres.query, call, server.host, server.port)
            case calls.ChangeFile():
                source = None if call.src is None else self._path(call.service, call.src)
                return storage.change_file(call, self._path(call.service, call.path), source)
            case calls.RunCommand():
                folder = self._service(call.service).data_dir if call.service else self._site.scratch
                env = self._site.environment(folder) | call.env
                return await self._site.forks.run(call.argv, env, folder, call.timeout, call.stdin)
            case calls.Arm():
                return self._proxy.arm(call.fault)
            case calls.ArmSchedule():
                self._proxy.arm_schedule(call.faults)
            case calls.AwaitFault():
                await self._proxy.await_fault(call.id, call.timeout)
            case calls.Release():
                await self._proxy.release(call.id)
            case calls.ReleaseLate():
                return await self._proxy.release_late()
            case calls.AwaitQuiet():
                return await self._await_quiet(call)
            case calls.AwaitIdle():
                await self._site.forks.await_idle(call.timeout)
            case calls.AwaitWrites():
                return await self._proxy.await_writes(call.timeout)
            case calls.Heal():
                return await self._proxy.heal()
            case calls.Renew():
                await self._renew(call)
            case calls.Collect():
                return await self._collect(call)
            case _:
                raise CouldNotRun(f"an open lab does not take {type(call).__name__}")
        return None

    def _add_service(self, name: str, outline: Outline) -> Address:
        protocol, port, data_dir = protocols.named(outline.protocol), self._ports.reserve(), self._data / name
        tls = self._authority.client if self._authority and outline.tls else None
        data_dir.mkdir()
        self._services[name] = ProcessService(name, protocol, port, tls, data_dir, self._site)
        return Address(port, {each: self._ports.reserve() for each in outline.ports}, str(data_dir))

    def _service_changed(self) -> None:
        self._client.disconnect()
        self._proxy.follow_callees()

    def _open_link(self, caller: ProcessService | None, callee: ProcessService) -> int:
        port, tls = self._ports.reserve(), self._authority.server if self._authority and callee.tls else None
        self._proxy.open_link(Link(caller, callee), port, tls)
        return port

    def _open_forward_proxy(self, caller: ProcessService | None) -> int:
        assert self._authority
        port = self._ports.reserve()
        stand_ins = {host: self._callee(name) for host, name in self._hostnames.items()}
        self._forward_proxies.append(ForwardProxy(self._proxy, caller, stand_ins, self._authority.server, port))
        return port

    async def _launch(self, call: calls.Launch) -> list[str]:
        self._proxy.ignored = call.ignore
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
        return [name for name, service in self._services.items() if service.starts.is_warm]

    async def _renew(self, call: calls.Renew) -> None:
        for name, service in self._services.items():
            service.starts.play_ended(is_kept=name in call.keep)
        await asyncio.gather(*(each.renew() for name, each in self._services.items() if name not in call.keep))
        self._client.disconnect()
        self._proxy.reset(call.keep)
        self._outbox.restart_clock()

    async def _await_quiet(self, call: calls.AwaitQuiet) -> bool:
        """A fault may kill a service again as it starts, or as it takes up its work."""
        flights, deadline = self._proxy.flights, time.monotonic() + call.timeout
        flights.touch()
        while True:
            if call.revive and (dead := [service for service in self._services.values() if service.is_dead]):
                await asyncio.gather(*(service.start() for service in dead))
                flights.touch()
            is_whole = not (call.revive and any(service.is_dead for service in self._services.values()))
            is_whole &= not flights.delayed
            if is_whole and (call.quiet is None or flights.is_quiet_for(call.quiet)):
                return True
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(_POLL_SECONDS)

    async def _collect(self, call: calls.Collect) -> calls.Collected:
        """A service that the play left dead or paused is brought back to give its evidence."""
        for name in {download.service for download in call.evidence.values()}:
            if self._service(name).has_started:
                with suppress(DidNotStart):
                    await self._services[name].start()
        self._client.disconnect()
        return await collection.collect(call, self._services, self._artifacts, self._outbox.now)

    def _path(self, service: str, name: str) -> Path:
        return storage.inside(self._data, self._service(service).data_dir, name)

    def _callee(self, name: str) -> Service:
        return self._service(name)

    def _service(self, name: str) -> ProcessService:
        if name not in self._services:
            raise CouldNotRun(f"the lab has no service `{name}`. {suggestion(name, self._services)}")
        return self._services[name]
