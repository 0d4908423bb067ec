"""A lab whose services are containers. Their names resolve to the proxy, so every call is on a link."""

import asyncio
import socket
import ssl
from functools import partial
from pathlib import Path

from msgspec import structs

from cyberlab import protocols
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.events import Refused
from cyberlab.model.lab import Address, Outline
from cyberlab.model.stack import AUTHORITY, Member
from cyberlab.model.types import link_name
from cyberlab.proxy.flight import Link
from cyberlab.proxy.recognition import recognise
from cyberlab.rpc import calls, orders
from cyberlab.runtimes import container_files
from cyberlab.runtimes.base import Service
from cyberlab.runtimes.container import ContainerService, Port
from cyberlab.runtimes.engine import Engine
from cyberlab.runtimes.service import ProcessService
from cyberlab.supervisor.lab import Lab, Place
from cyberlab.supervisor.resolver import Resolver

_LOOK_EVERY = 0.02
_NO_SUCH_NAME = "no service that it can reach has that name, or has it in its `hostnames`"
_HTTP, _HTTPS = 80, 443


class ComposeLab(Lab):
    def __init__(self, place: Place, engine: Engine, members: dict[str, Member]) -> None:
        super().__init__(place)
        self._engine = engine
        self._members = members
        self._containers: dict[str, ContainerService] = {}
        self._linked: set[tuple[str, int]] = set()
        """Each container and port to which its callers have links."""
        self._resolvers: list[Resolver] = []

    def open(self, call: calls.Open) -> calls.Opened:
        opened = super().open(call)
        for container in self._containers.values():
            member, network = container.member, container.member.network
            container.follows = [each for name in member.follows for each in self._replicas(name)]
            self._resolvers.append(Resolver(network.resolver, network.names, partial(self._refuse, container)))
            if self._authority:
                container.files = {AUTHORITY: Path(self._authority.paths["lab_ca"]).read_bytes()}
            if container.name in self._hostnames.values():
                assert self._authority
                self._link(container, _HTTP, container.main)
                self._link(container, _HTTPS, container.main, self._authority.server)
        self._service_changed()
        self._proxy.flights.spawn(self._watch_ports())
        return opened

    async def close(self) -> None:
        for resolver in self._resolvers:
            resolver.close()
        try:
            await super().close()
        finally:
            await asyncio.gather(*(self._engine.ask(orders.Discard(key)) for key in self._containers))

    def _add_service(self, name: str, outline: Outline) -> Address:
        for key, member in self._members.items():
            if member.service == name:
                container = ContainerService(key, member, self._engine, self._data, self._site)
                self._services[key] = self._containers[key] = container
        first, serving = self._containers[name], self._members[name].serving
        spoken = tuple(Port(first, port).protocol.name for port in serving.ports or [0])
        return Address(first.port, {}, first.member.working_dir, first.host, spoken, serving.url)

    async def _perform(self, call: calls.AnyCall) -> object:
        match call:
            case calls.ControlService():
                replicas = self._replicas(call.name)
                statuses = await asyncio.gather(*(each.control(call) for each in replicas))
                return next((each for each in statuses if each.error), statuses[0])
            case calls.RunCommand(service=str(name)):
                return await self._service(name).run(call.argv, call.env, call.timeout, call.stdin)
            case calls.RunSql():
                return await container_files.run_sql(call, self._service(call.service))
            case calls.ChangeFile():
                return await container_files.change_file(call, self._service(call.service))
            case calls.Renew():
                call = calls.Renew([each.key for name in call.keep for each in self._replicas(name)])
        return await super()._perform(call)

    async def _launch(self, call: calls.Launch) -> list[str]:
        programs = {}
        for key, container in self._containers.items():
            program = call.programs[container.name]
            after = [each.key for name in program.after for each in self._replicas(name)]
            programs[key] = structs.replace(program, after=after)
            container.set_program(programs[key])
        return await super()._launch(calls.Launch(programs, call.ignore))

    def _open_link(self, caller: ProcessService | None, callee: ProcessService) -> int:
        """Only the playbook needs a new link, since those between containers open by themselves."""
        if caller and not callee.port:
            raise CouldNotRun(f"`link('{callee.name}')` needs a port, and none is known; give it `port`")
        if caller:
            return callee.port
        assert isinstance(callee, ContainerService)
        port = self._ports.reserve()
        self._listen(None, callee.main, ("127.0.0.1", port))
        return port

    def _service_changed(self) -> None:
        """A port gets its links as soon as it is known, or the service is seen to listen on it."""
        for key, container in self._containers.items():
            for port in (*container.member.serving.ports, *container.listening.ports):
                if (key, port) not in self._linked:
                    self._link(container, port, Port(container, port))
        super()._service_changed()

    def _link(self, callee: ContainerService, port: int, to: Port, tls: ssl.SSLContext | None = None) -> None:
        self._linked.add((callee.key, port))
        for caller in self._containers.values():
            if address := caller.member.network.stand_ins.get(callee.key):
                self._listen(caller, to, (address, port), tls)

    def _listen(
        self, caller: Service | None, callee: Port, address: tuple[str, int], tls: ssl.SSLContext | None = None
    ) -> None:
        link = Link(caller, callee)

        async def accept_once_recognised(accepted: socket.socket) -> None:
            with accepted:
                if name := await recognise(accepted, callee):
                    if not callee.is_recognised:
                        callee.protocol, callee.is_recognised = protocols.named(name), True
                    accept(accepted.dup())

        def accept(accepted: socket.socket) -> None:
            if tls or callee.is_recognised:
                self._proxy.accept(link, tls, accepted)
            else:
                self._proxy.flights.spawn(accept_once_recognised(accepted))

        self._proxy.listen(link, address, accept)

    async def _watch_ports(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            for container in self._containers.values():
                container.check_port()
                network, called = container.member.network, container.listening.called
                for address in sorted(called - {network.address, *network.stand_ins.values()}):
                    self._refuse(container, address, "only a name leads to another service, not an IP address")
                called.clear()

    def _refuse(self, caller: ContainerService, host: str, reason: str = _NO_SUCH_NAME) -> None:
        self._outbox.record(Refused(self._outbox.now(), link_name(caller.name, host), reason))

    def _replicas(self, name: str) -> list[ContainerService]:
        super()._service(name)  # raises if there is no such service
        return [each for each in self._containers.values() if each.name == name]

    def _service(self, name: str) -> ContainerService:
        """Return the service's first running replica, or else its first."""
        replicas = self._replicas(name)
        return next((each for each in replicas if each.is_running), replicas[0])

    def _callee(self, name: str) -> Service:
        (service := self._service(name)).check_port()
        return service.main
