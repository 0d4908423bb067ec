"""One play's lab as the runner sees it: its secrets, addresses, variables and trace."""

import copy
import secrets
import uuid
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from cyberlab.errors import CouldNotRun, suggestion
from cyberlab.lab import messages as m
from cyberlab.lab.connections.base import Connection
from cyberlab.masking import Masker
from cyberlab.playbook.source import PlaybookError, Where
from cyberlab.playbook.template import FOLDERS, Scope
from cyberlab.playbook.values import Invalid
from cyberlab.trace import Trace

if TYPE_CHECKING:
    from cyberlab.playbook.load import Play
    from cyberlab.playbook.model import Launcher

T = TypeVar("T")


class Session:
    def __init__(self, play: "Play", connection: Connection, extra_vars: Mapping[str, Any]) -> None:
        self.play = play
        self.connection = connection
        self.uuid = str(uuid.uuid4())
        self.trace = Trace()
        self.masker = Masker({name: secrets.token_hex(24) for name in play.lab.file.secrets})
        self.links: dict[str, str] = {}
        self.variables: dict[str, Any] = {
            "run_uuid": self.uuid,
            "reused": False,
            "secrets": dict(self.masker.secrets),
            "links": self.links,
            "exchanges": self._exchanges,
        }
        self.hidden: set[int] = set()
        """The exchanges that tasks with `no_log` made."""
        self.launched = False
        self.stays_open = False
        """Whether its lab is left open at the end, for a `successor`."""
        self.patience = 0.0
        """How long it may take to start every service."""
        self.extra_vars = {**play.extra_vars, **extra_vars}
        self._polling = False
        self._after_setup: dict[str, Any] = {}

    async def call(self, call: m.Call, timeout: float = 0) -> Any:
        if self._polling and isinstance(call, m.Http):
            call = m.Poll(call)
        return await self.connection.channel.call(call, timeout)

    def polling(self) -> "Session":
        """A view for what is repeated until it works. No schedule counts its requests; no task is traced."""
        view = copy.copy(self)
        view.trace, view._polling = Trace(), True
        return view

    def successor(self, play: "Play") -> "Session":
        """A session that takes over the open lab, with its secrets and what its `setup` registered."""
        heir = Session(play, self.connection, self.extra_vars)
        heir.masker, heir.links = self.masker, self.links
        own = {name: heir.variables[name] for name in ("run_uuid", "exchanges")}
        heir.variables = self._after_setup | own | {"reused": True}
        return heir

    def note_setup_done(self) -> None:
        self._after_setup = dict(self.variables)

    async def open(self) -> None:
        """Reserve the lab's addresses, work out the variables, and start the services."""
        lab = self.play.lab
        await (self.call(m.Renew(lab.file.keep)) if self.variables["reused"] else self._reserve())
        self.connection.channel.on_event = self.trace.add
        self.trace.restart_clock()
        self._set_variables()
        programs = {name: await self._program(name) for name in lab.file.services}
        self.patience = sum(2 * program.ready_timeout for program in programs.values())
        await self.call(m.Launch(programs), self.patience)
        self.launched = True

    async def close(self) -> None:
        if not self.stays_open:
            await self.call(m.Close())

    async def _reserve(self) -> None:
        lab, needs = self.play.lab, self.play.needs
        outlines = {name: m.Outline(e.wiring.ports, e.wiring.tls) for name, e in lab.file.services.items()}
        folders = {folder: self.connection.locate(folder) for folder in needs.folders}
        opening = m.Open(outlines, list(folders.values()), lab.preload, self.play.needs_authority)
        opened = msgspec.convert(await self.call(opening), m.Opened)
        self.variables |= opened.tls | {
            "services": msgspec.to_builtins(opened.services),
            "lab_dir": folders.get(lab.layers[0].path.parent),
            FOLDERS: {source: folders.get(source.path.parent) for source in lab.layers},
        }

    async def as_service(self, name: str, scope: Scope, render: Callable[[Scope], T]) -> T:
        """Render with a service's own names. `link()` cannot wait, so new links open between two passes."""
        addresses, wanted = self.variables["services"], []
        if name not in addresses:
            raise CouldNotRun(f"the lab has no service `{name}`. {suggestion(name, addresses)}")

        def link(callee: str) -> str:
            if callee not in addresses:
                raise Invalid(f"the lab has no service `{callee}`", suggestion(str(callee), addresses))
            wanted.append(f"{name}->{callee}")
            return self.links.get(wanted[-1], addresses[callee]["url"])

        own = {key: addresses[name][key] for key in ("port", "ports", "data_dir")} | {"link": link}
        scope = ChainMap(own, scope)  # type: ignore[arg-type]
        rendered = render(scope)
        if new := [each for each in dict.fromkeys(wanted) if each not in self.links]:
            self.links |= await self.call(m.OpenLinks(new))
            rendered = render(scope)
        return rendered

    def link_named(self, written: str) -> str:
        link = "->".join(map(str.strip, written.split("->")))
        known = [*self.links, *(f"{m.CLIENT}->{name}" for name in self.variables["services"])]
        if link not in known:
            raise Invalid(f"the lab has no link `{written}`", suggestion(link, known))
        return link

    def keep_off_command_line(self, argv: Iterable[str], where: Where) -> None:
        if secret := self.masker.found_in("\0".join(argv).encode()):
            problem = f"the secret `{secret}` would be on a command line, which every process can read"
            raise PlaybookError(where, problem, "Pass it in `env` instead.")

    def _set_variables(self) -> None:
        """`-e` outranks the play, which outranks the lab. Each is worked out after those that it uses."""
        pending = self.play.lab.file.vars | self.play.entry.vars
        pending = {name: value for name, value in pending.items() if name not in self.extra_vars}
        self.variables |= self.extra_vars
        while pending:
            ready = [name for name, value in pending.items() if value.names.isdisjoint(pending)]
            if not ready:
                raise next(iter(pending.values())).node.error(
                    f"these depend on each other: {', '.join(pending)}"
                )
            for name in ready:
                self.variables[name] = pending.pop(name).render(self.variables)

    async def _program(self, name: str) -> m.Program:
        entry = self.play.lab.file.services[name]
        launcher: Launcher = await self.as_service(name, self.variables, entry.launcher.render)
        node, ready = entry.launcher.node, launcher.ready
        visible = [*(launcher.command or ()), *launcher.args, *(launcher.init or ())]
        self.keep_off_command_line([*visible, *(ready if isinstance(ready, list) else ())], node.where)
        if isinstance(ready, str) and ready != "tcp" and not ready.startswith("/"):
            raise node.value["ready"].error("`ready` is a path such as /health, `tcp`, or a command as a list")
        for file in launcher.files:
            if file.startswith("/") or ".." in file.split("/"):
                raise node.value["files"].error(f"{file} is outside the service's data folder")
        fields = msgspec.structs.asdict(launcher)
        fields["env"] = {key: value for key, value in launcher.env.items() if value is not None}
        return m.Program(**fields, python=entry.wiring.python, after=entry.after)

    def _exchanges(self, link: str, **filters: Any) -> list[dict[str, Any]]:
        from cyberlab.playbook.exchanges import select

        return select(self.trace.exchanges(self.link_named(link)), filters)
