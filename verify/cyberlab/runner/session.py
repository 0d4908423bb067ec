"""One play's lab as the runner sees it: its secrets, addresses, variables and history."""

import asyncio
import re
import secrets
import time
import uuid
from collections import ChainMap
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from cyberlab import protocols
from cyberlab.lab.connections.base import Connection
from cyberlab.model import events
from cyberlab.model.errors import CouldNotRun, suggestion
from cyberlab.model.faults import Fault
from cyberlab.model.history import History
from cyberlab.model.lab import Address, Outline, Program
from cyberlab.model.queries import View
from cyberlab.model.stack import AUTHORITY
from cyberlab.model.types import CLIENT, DISK, callee_of, caller_of, is_disk, link_name
from cyberlab.playbook.language import Launcher, Wiring
from cyberlab.playbook.play import Play
from cyberlab.playbook.source import PlaybookError, Where
from cyberlab.playbook.template import FOLDERS, Scope
from cyberlab.playbook.values import Invalid
from cyberlab.rpc import calls
from cyberlab.runner import missing, outside
from cyberlab.runner.addresses import DirectAddresses
from cyberlab.runner.credentials import CredentialWatch
from cyberlab.runner.exchanges import Exchanges

T = TypeVar("T")


class Session:
    def __init__(self, play: Play, connection: Connection, kept: "Session | None" = None) -> None:
        """With `kept`, it takes over that session's lab, secrets and what its `setup` registered."""
        self.play = play
        self.connection = connection
        self.uuid = str(uuid.uuid4())
        self.history = History()
        self.secrets: dict[str, str] = (
            kept.secrets
            if kept
            else {name: secrets.token_hex(24) for name in play.lab.file.secrets} | {**play.options.secrets}
        )
        self.credentials = CredentialWatch(play, self.secrets, self.uuid)
        self.masker = self.credentials.masker
        self.links: dict[str, str] = kept.links if kept else {}
        self.proxy_env: dict[str, dict[str, str]] = kept.proxy_env if kept else {}
        """By caller, the environment variables that send its calls to outside hosts through the proxy."""
        self.addresses: dict[str, Address] = kept.addresses if kept else {}
        self.direct: DirectAddresses = kept.direct if kept else DirectAddresses()
        self.variables: dict[str, Any] = (kept.after_setup if kept else {}) | {
            "run_uuid": self.uuid,
            "reused": kept is not None,
            "secrets": self.secrets,
            "links": self.links,
            "exchanges": self._exchanges_on,
        }
        self.after_setup: dict[str, Any] = {}
        self.is_launched = False
        self.start_timeout = 0.0
        """How long it may take to start every service."""
        self.request_seen = asyncio.Event()
        """Set whenever a service begins an exchange that is not routine."""
        self.kept_waiting = asyncio.Event()
        """Set whenever a fault begins to keep a caller waiting."""
        self.on_fault: Callable[[events.FaultEvent], None] = lambda event: None
        self._exchanges = Exchanges(self.history, self.direct.links)
        self._epoch = time.monotonic()

    def now(self) -> float:
        return round(time.monotonic() - self._epoch, 6)

    def begin(self, phase: events.Phase) -> None:
        self.history.append(events.PhaseBegan(self.now(), phase))

    async def call(self, call: calls.Call[T], timeout: float = 0) -> T:
        if self.history.overflow and self.history.phase != "evidence":
            raise CouldNotRun(self.history.overflow)
        try:
            return await self.connection.channel.call(call, timeout)
        except CouldNotRun as error:
            if self.play.lab.compose or not isinstance(call, calls.Launch | calls.RunCommand):
                raise
            folders = {layer.path.parent: self.variables[FOLDERS][layer] for layer in self.play.lab.layers}
            raise missing.with_hints(error, call, folders) from None

    async def open(self) -> None:
        """Reserve the lab's addresses, work out the variables, and start the services."""
        lab = self.play.lab
        await (self.call(calls.Renew(lab.file.keep)) if self.variables["reused"] else self._reserve())
        self.connection.channel.on_event = self._record
        self._epoch = time.monotonic()
        self._set_variables()
        programs = {name: await self._program(name) for name in lab.file.services}
        self.start_timeout = sum(2 * program.ready_timeout for program in programs.values())
        warm = await self.call(
            calls.Launch(programs, [*self.play.entry.explore.ignore, *lab.routine_traffic]), self.start_timeout
        )
        self.play, self.is_launched = replace(self.play, warm=frozenset(warm)), True

    def wiring_of(self, service: str) -> Wiring:
        entries = self.play.lab.file.services
        if service not in entries:
            raise CouldNotRun(f"the lab has no service `{service}`. {suggestion(service, entries)}")
        wiring, found = entries[service].wiring, self.addresses.get(service)
        if found and found.protocols:  # a container's image may settle these
            return msgspec.structs.replace(wiring, protocol=found.protocols[0], url=wiring.url or found.url)
        return wiring

    def port_of(self, service: str) -> int:
        self.wiring_of(service)
        port: int = self.variables["services"][service]["port"]
        return port

    async def as_service(self, name: str, scope: Scope, render: Callable[[Scope], T]) -> T:
        """Render with a service's `port`, `link()` and so on. A template cannot await, so it may run twice.

        The first pass finds the links that are not open yet, and the second gets their addresses.
        """
        self.wiring_of(name)
        addresses, wanted = self.variables["services"], []

        def link(callee: str) -> str:
            if callee not in addresses:
                raise Invalid(f"the lab has no service `{callee}`", suggestion(str(callee), addresses))
            wanted.append(callee)
            return self.links.get(link_name(name, callee), addresses[callee]["url"])

        own = {key: addresses[name][key] for key in ("port", "ports", "data_dir")} | {"link": link}
        if self.play.lab.compose and "lab_ca" in self.variables:
            own["lab_ca"] = AUTHORITY
        scope = ChainMap(own, scope)  # type: ignore[arg-type]
        rendered = render(scope)
        new = [callee for callee in dict.fromkeys(wanted) if link_name(name, callee) not in self.links]
        for callee in new:
            await self._open_link(name, callee)
        return render(scope) if new else rendered

    def link_named(self, written: str) -> str:
        link = "->".join(map(str.strip, written.split("->")))
        known = [*self.links, *(link_name(CLIENT, name) for name in self.variables["services"])]
        known += self.play.lab.unwired_links
        if link not in known:
            if is_disk(link) and (name := caller_of(link)) in self.variables["services"]:
                raise Invalid(self.play.lab.unwatched(name))
            raise Invalid(f"the lab has no link `{written}`", suggestion(link, known))
        return link

    def resolved(self, fault: Fault) -> Fault:
        """Return the fault with its links' names normalised. Raise `Invalid` if the lab cannot inject it."""
        fault = msgspec.structs.replace(fault, link=self.link_named(fault.link))
        if fault.before:
            fault.before = msgspec.structs.replace(fault.before, link=self.link_named(fault.before.link))
        if fault.after:
            fault.after = msgspec.structs.replace(fault.after, link=self.link_named(fault.after.link))
        if problem := fault.objection() or self.play.lab.objection_to(fault, self._protocol_of(fault.link)):
            raise Invalid(problem)
        return fault

    def keep_off_command_line(self, argv: Iterable[str], where: Where) -> None:
        if secret := self.masker.secret_in("\0".join(argv).encode()):
            problem = f"the secret `{secret}` would be on a command line, which every process can read"
            raise PlaybookError(where, problem, "Pass it in `env` instead.")

    def set_variable(self, name: str, value: Any) -> None:
        self.variables[name] = value
        self.credentials.variable_set(name, self.variables)

    def _record(self, event: events.LabEvent) -> None:
        self.history.append(event)
        if self.history.overflow and self.history.phase != "evidence":
            self.connection.channel.give_up(self.history.overflow)
        if isinstance(event, events.Sent):
            self.credentials.message_seen(event.request)
            if event.is_a_services_own:
                self.request_seen.set()
        elif isinstance(event, events.Answered):
            self.credentials.message_seen(event.reply)
        elif isinstance(event, events.FaultEvent):
            if event.state == "fired" and Fault("", event.do).keeps_waiting:
                self.kept_waiting.set()
            self.on_fault(event)

    async def _reserve(self) -> None:
        lab, needs = self.play.lab, self.play.needs
        wirings = {name: entry.wiring for name, entry in lab.file.services.items()}
        outlines = {
            name: Outline(each.protocol, each.ports, each.tls, each.hostnames) for name, each in wirings.items()
        }
        folders = {folder: self.connection.locate(folder) for folder in needs.folders}
        opened = await self.call(
            calls.Open(
                outlines,
                list(folders.values()),
                lab.preload,
                self.play.needs_authority,
                self.connection.members,
            )
        )
        self.addresses |= opened.services
        self.direct.learn(opened.services, self.play.sources)
        self.variables |= opened.tls | {
            "services": {name: self._described(name, address) for name, address in opened.services.items()},
            "lab_dir": folders.get(lab.layers[0].path.parent),
            FOLDERS: {source: folders.get(source.path.parent) for source in lab.layers},
        }
        for callee in self.play.scripted_callees:
            await self._open_link(CLIENT, callee)
        for caller in (CLIENT, *wirings) if lab.stand_ins else ():
            if lab.compose and caller != CLIENT:  # the proxy holds the hosts' names
                self.proxy_env[caller] = outside.trust(AUTHORITY)
            else:
                port = await self.call(calls.OpenForwardProxy(caller))
                self.proxy_env[caller] = outside.environment(port, opened.tls["lab_ca"])

    def _described(self, name: str, address: Address) -> dict[str, Any]:
        url = self.wiring_of(name).url_at(address.port, address.host)
        return {key: getattr(address, key) for key in ("host", "port", "ports", "data_dir")} | {"url": url}

    def _protocol_of(self, link: str) -> str:
        """A container may speak several protocols. Then HTTP counts, since it allows the most faults."""
        if is_disk(link):
            return DISK
        callee = callee_of(link)
        return "http" if "http" in self.addresses[callee].protocols else self.wiring_of(callee).protocol

    async def _open_link(self, caller: str, callee: str) -> None:
        port = await self.call(calls.OpenLink(caller, callee))
        host = callee if self.play.lab.compose and caller != CLIENT else "127.0.0.1"
        self.links[link_name(caller, callee)] = self.wiring_of(callee).url_at(port, host)

    def _set_variables(self) -> None:
        """`-e` outranks the play, which outranks the lab. Each is worked out after those that it uses."""
        given = self.play.options.extra_vars
        pending = self.play.lab.file.vars | self.play.entry.vars
        pending = {name: value for name, value in pending.items() if name not in given}
        for name, value in given.items():
            self.set_variable(name, value)
        while pending:
            ready = [name for name, value in pending.items() if value.names.isdisjoint(pending)]
            if not ready:
                raise next(iter(pending.values())).node.error(
                    f"these variables depend on each other: {', '.join(pending)}"
                )
            for name in ready:
                self.set_variable(name, pending.pop(name).render(self.variables))
                self.masker.learn(self.variables[name], name)

    async def _program(self, name: str) -> Program:
        entry = self.play.lab.file.services[name]
        launcher: Launcher = await self.as_service(name, self.variables, entry.launcher.render)
        node, ready = entry.launcher.node, launcher.ready
        if isinstance(ready, str) and ready != "tcp" and not ready.startswith("/"):
            raise node.value["ready"].error("`ready` is a path such as /health, `tcp`, or a command as a list")
        for file in launcher.files:
            if file.startswith("/") or ".." in file.split("/"):
                raise node.value["files"].error(f"{file} is outside the service's data folder")
        fields = msgspec.structs.asdict(launcher)
        env = self.proxy_env.get(name, {}) | launcher.env
        fields["env"] = {key: value for key, value in env.items() if value is not None}
        program = Program(
            **fields,
            python=entry.wiring.python,
            after=entry.after,
            watch_disk=self.play.watches(name),
            exploration=self.play.exploration if name in self.play.warm else None,
        )
        self.keep_off_command_line(program.command_lines, node.where)
        self.masker.learn([program.env, program.files, program.command_lines])
        self.direct.given(
            name, [*(program.command or ()), *program.args, *program.env.values(), *program.files.values()]
        )
        return program

    def _exchanges_on(self, link: str, **filters: Any) -> list[View]:
        protocol = self._protocol_of(link := self.link_named(link))
        if protocol != "http" and (of_http := filters.keys() & {"method", "path", "query", "status"}):
            problem = f"no exchange on {protocol} has a `{min(of_http)}`"
            raise Invalid(problem, "Filter by `operation`, or by `reply`.")
        unrecorded = None if is_disk(link) else protocols.named(protocol).unrecorded
        verb = str(filters.get("operation")).partition(" ")[0]
        if unrecorded and re.fullmatch(unrecorded, verb):
            raise Invalid(f"`{verb}` only keeps a session going, so it is not recorded as an exchange")
        return self._exchanges.on(link, filters)
