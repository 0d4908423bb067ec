"""Makes a lab's `services` from its Compose files, and refuses what a Compose lab cannot have."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import yaml

from cyberlab.lab.compose import project
from cyberlab.lab.compose.project import Project, Settings
from cyberlab.model.errors import BadUsage, suggestion
from cyberlab.playbook import discovery, document, shapes
from cyberlab.playbook.document import Node
from cyberlab.playbook.language import LabFile
from cyberlab.playbook.source import PlaybookError, Source

if TYPE_CHECKING:
    from cyberlab.playbook.load import Loader

_READY_TIMEOUT = 60
_OWN_READY = ("started", "exited")
_IN_THE_IMAGE = "its Compose file says what it runs"
_NOT_FOR_A_CONTAINER = {
    **dict.fromkeys(("python", "use", "packages"), _IN_THE_IMAGE),
    "files": "give it `configs` in a further Compose file",
    "init": "use a setup service, with `condition: service_completed_successfully`",
    "ports": "each port on which it listens has its links",
    "tls": "the proxy would have to hold the service's own key",
    "watch_disk": "the lab cannot trace a process in another container",
}


class ComposeFiles:
    """The Compose files of a lab, and what the lab file adds to their services."""

    def __init__(self, lab: Node, loader: "Loader") -> None:
        written = lab.value["compose"]
        names = shapes.read(str | list[str], written, loader)
        self.sources = [_read(written, name) for name in ([names] if isinstance(names, str) else names)]
        if not self.sources:
            raise written.error("`compose` names no file")
        try:
            whole = project.resolve([source.path for source in self.sources])
        except BadUsage as error:
            raise _syntax_error(self.sources) or written.error(str(error)) from None
        services = lab.value.get("services")
        self._overlay = shapes.mapping(services) if services and services.value is not None else {}
        for name, entry in self._overlay.items():
            if name not in whole.services:
                hint = f"{suggestion(name, whole.services)} A new one goes in a further Compose file."
                raise entry.error(f"the Compose files start no service `{name}`", hint.strip())
        left_out = {name for name, entry in self._overlay.items() if entry.value is None}
        self._project = replace(whole, services={n: s for n, s in whole.services.items() if n not in left_out})
        self._check(written)

    def services(self, merge: Callable[[Node, Node], Node]) -> Node:
        entries = {}
        for name in self._project.services:
            base, own = self._entry(name), self._overlay.get(name)
            entries[name] = merge(base, self._overlaid(base, own, name)) if own else base
        return Node(entries, "", self.sources[0], 1, height=1)

    def project(self, file: LabFile, addressed: Collection[str]) -> Project:
        services, settings = {}, {}
        for name, service in self._project.services.items():
            own = self._overlay[name].value if name in self._overlay else {}
            wiring = file.services[name].wiring
            settings[name] = Settings(
                protocol=wiring.protocol if "protocol" in own else None,
                port=wiring.port,
                ready=own["ready"].text if "ready" in own and own["ready"].text in _OWN_READY else None,
                hostnames=wiring.hostnames,
                is_addressed=name in addressed or bool(wiring.hostnames),
            )
            env = own["env"].value if "env" in own else None
            services[name] = service.without(key for key in env or () if env and env[key].value is None)
        return replace(self._project, services=services, settings=settings)

    def _check(self, written: Node) -> None:
        services = self._project.services
        if not 0 < (count := sum(each.replicas for each in services.values())) <= project.MAX_CONTAINERS:
            raise written.error(
                f"the Compose files start {count} containers; a lab has 1 to {project.MAX_CONTAINERS}"
            )
        for name in services:
            for key, reason in self._project.refusals(name):
                raise self._place(name, key).error(
                    f"the lab refuses `{key}` of the service {name}: {reason}",
                    f"Take it out with `{key}: !reset null` in a further Compose file, "
                    f"or leave the service out with `services: {{{name}: null}}` in the lab.",
                )

    def _entry(self, name: str) -> Node:
        service, at = self._project.services[name], self._place(name)
        after = [
            earlier
            for earlier, need in service.depends_on.items()
            if need.condition != "service_started" and earlier in self._project.services
        ]
        timeout = min(max(_READY_TIMEOUT, service.healthcheck.seconds if service.healthcheck else 0), 3600)
        entry = {
            "after": at.with_value([Node(each, each, at.source, at.line) for each in after]),
            "ready_timeout": Node(timeout, str(timeout), at.source, at.line),
        }
        return at.with_value(entry)

    def _overlaid(self, base: Node, own: Node, name: str) -> Node:
        """`after` adds to `depends_on`."""
        entries = dict(shapes.mapping(own, "a service's settings, or null to leave it out"))
        for key in entries.keys() & _NOT_FOR_A_CONTAINER.keys():
            raise entries[key].error(
                f"{name} is a container, so it has no `{key}`: {_NOT_FOR_A_CONTAINER[key]}"
            )
        if after := entries.get("after"):
            named = after.value if isinstance(after.value, list) else [after]
            entries["after"] = own.with_value([*base.value["after"].value, *named])
        if "ready" in entries and entries["ready"].text in _OWN_READY:
            del entries["ready"]
        if entries.get("autostart", own).value is False:
            for other, service in self._project.services.items():
                if name in service.depends_on:
                    raise entries["autostart"].error(f"{other} depends on {name}, which must start by itself")
        return own.with_value(entries)

    def _place(self, name: str, key: str | None = None) -> Node:
        """Find a service or its key by a text search, as Compose does not say where it read them."""
        patterns = [rb"""^ +["']?%b["']?:""" % re.escape(word.encode()) for word in filter(None, [name, key])]
        for pattern in (rb"(?s:.*?)".join(patterns), patterns[-1], patterns[0]):
            for source in self.sources:
                if found := re.search(rb"(?m)" + pattern, source.data):
                    return Node({}, "", source, source.data.count(b"\n", 0, found.end()) + 1, height=1)
        return Node({}, "", self.sources[0], 1, height=1)


def _syntax_error(sources: list[Source]) -> PlaybookError | None:
    """Our own parser shows the line and its likely cause, which Compose does not."""
    for source in sources:
        try:
            document.parse(source)
        except PlaybookError as error:
            if isinstance(error.__context__, yaml.YAMLError):  # its other rules are for playbooks only
                return error
    return None


def _read(reference: Node, name: str) -> Source:
    path = reference.source.path.parent / name
    if "\0" in name or not path.is_file():
        hint = discovery.similar_file(name, reference.source.path.parent)
        raise reference.error(f"there is no Compose file `{name}`", hint)
    try:
        return Source(path.parent.resolve() / path.name, path.read_bytes())
    except OSError as error:
        raise reference.error(f"cannot read {path}: {error.strerror}") from None
