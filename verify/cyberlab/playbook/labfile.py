"""Finds a lab's files and lays them over each other."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import permutations, starmap
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from cyberlab import protocols
from cyberlab.lab.connections.base import Needs
from cyberlab.model.errors import suggestion
from cyberlab.model.evidence import BUNDLE_FILES, MANIFEST_FIELDS
from cyberlab.model.faults import FAULTS, Fault, needs_watching
from cyberlab.model.match import Traffic
from cyberlab.model.stack import NO_WATCHING
from cyberlab.model.types import CLIENT, DISK, disk_link, is_disk, link_name
from cyberlab.playbook import shapes
from cyberlab.playbook.document import Node
from cyberlab.playbook.language import LabFile
from cyberlab.playbook.source import Source
from cyberlab.system import bundled

if TYPE_CHECKING:
    from cyberlab.lab.compose.project import Project
    from cyberlab.playbook.load import Loader

RESERVED = {CLIENT: "the playbook itself", DISK: "a service's disk"}
_ENGINES = ("docker", "docker-compose", "podman", "nerdctl")


@dataclass(frozen=True)
class Lab:
    name: str
    file: LabFile
    layers: list[Source]
    """The files that define it, from the one that extends to the one that is extended."""
    compose: "Project | None"
    sources: list[Source]
    """Its layers and its Compose files."""

    @property
    def preload(self) -> list[str]:
        entries = (service.wiring.python for service in self.file.services.values())
        return sorted({entry.partition(":")[0] for entry in entries if entry})

    @property
    def routine_traffic(self) -> list[Traffic]:
        return [
            Traffic(**structs.asdict(match), link=link_name("*", name))
            for name, entry in self.file.services.items()
            for match in entry.wiring.ignore
        ]

    @property
    def stand_ins(self) -> list[str]:
        return [name for name, entry in self.file.services.items() if entry.wiring.hostnames]

    @property
    def links_to_stand_ins(self) -> list[str]:
        return [
            link_name(caller, callee) for callee in self.stand_ins for caller in (CLIENT, *self.file.services)
        ]

    @property
    def disk_links(self) -> list[str]:
        return [disk_link(name) for name, entry in self.file.services.items() if entry.wiring.watch_disk]

    @property
    def unwired_links(self) -> list[str]:
        """The links that exist without a `link()`. It is no gap if one of them carries nothing."""
        between_containers = starmap(link_name, permutations(self.file.services if self.compose else (), 2))
        return [*self.links_to_stand_ins, *self.disk_links, *between_containers]

    def objection_to(self, fault: Fault, protocol: str) -> str | None:
        """Say why the fault cannot happen on its link, if it cannot."""
        if is_disk(fault.link):
            return None
        caller, _, callee = fault.link.partition("->")
        if FAULTS[fault.do].needs_a_disk:
            victim = caller if fault.victim == "caller" else callee
            return None if disk_link(victim) in self.disk_links else self.unwatched(victim)
        if fault.can_meet(protocols.named(protocol).traits):
            return None
        what = f"{fault.do} with these settings" if fault.describes_a_reply else fault.do
        return f"no network or server can cause {what} on {protocol}"

    def unwatched(self, service: str) -> str:
        return NO_WATCHING if self.compose else needs_watching(service)

    def needs(self, lab_dir_users: set[Source]) -> Needs:
        """Only a folder that the lab really reads is copied into a container."""
        used = {source if source in self.layers else self.layers[0] for source in lab_dir_users}
        packages = {module.partition(".")[0] for module in self.preload}
        folders = dict.fromkeys(
            source.path.parent
            for source in self.layers
            if source in used or any(_holds_module(source.path.parent, package) for package in packages)
        )
        node = self.file.dockerfile
        dockerfile = node.source.path.parent / node.text if node else None
        debian = {name for entry in self.file.services.values() for name in entry.wiring.packages}
        return Needs(
            self.file.image,
            dockerfile,
            tuple(folders),
            tuple(sorted(debian)),
            bool(self.disk_links),
            self.compose,
        )


def load(reference: Node, overlay: Node | None, loader: "Loader") -> Lab:
    layers = [*_layers(reference, loader), *(_layers(overlay, loader) if overlay else [])]
    merged, containers = layers[0], None
    loader.has_containers = any("compose" in layer.value for layer in layers)
    for layer in layers[1:]:
        merged = _merge(merged, layer, keeps_null=loader.has_containers)
    if "compose" in merged.value:
        from cyberlab.playbook.composefile import ComposeFiles

        containers = ComposeFiles(merged, loader)
        merged = merged.with_value(merged.value | {"services": containers.services(_merge)})
    merged = _with_presets(merged, loader)
    file: LabFile = shapes.read(LabFile, merged, loader)
    _check_services(file, merged.value["services"])
    _check_hostnames(file, merged.value["services"])
    _check_evidence(file, merged)
    if file.dockerfile and not (file.dockerfile.source.path.parent / file.dockerfile.text).is_file():
        raise file.dockerfile.error(f"there is no file {file.dockerfile.text} beside this one")
    stem = "".join(c if c.isascii() and c.isalnum() else "-" for c in layers[0].source.path.stem).strip("-")
    name, sources = file.name or stem or "lab", [layer.source for layer in reversed(layers)]
    if containers:
        return Lab(
            name, file, sources, containers.project(file, loader.addressed), sources + containers.sources
        )
    return Lab(name, file, sources, None, sources)


def refuse_compose_file(root: Node) -> None:
    """No service of a lab file has an `image` or a `build`, and every service of a Compose file has one."""
    services = root.value.get("services") if isinstance(root.value, dict) else None
    for entry in services.value.values() if services and isinstance(services.value, dict) else ():
        if (
            isinstance(entry.value, dict)
            and entry.value.keys() & {"image", "build"}
            and "compose" not in root.value
        ):
            raise entry.error(
                "this is a service of a Compose file, and not of a lab file",
                "Give a play `lab: {compose: FILE}`. `cyberlab init DIR --compose FILE` writes such a play.",
            )


def bundled_labs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled.LABS.glob("*.yaml"))}


def _layers(reference: Node, loader: "Loader") -> list[Node]:
    """A lab is a bundled name, a path, or the mapping itself."""
    if isinstance(reference.value, str):
        with loader.following(reference, _find(reference)) as document:
            shapes.mapping(document, "a lab file, which is a mapping with `services`")
            return _layers(document, loader)
    entries = dict(shapes.mapping(reference, "a bundled lab's name, a lab file's path or a mapping"))
    refuse_compose_file(reference)
    for key, child in entries.items():
        shapes.check_key(key, child, [*LabFile.__struct_fields__, "extends"])
    extends = entries.pop("extends", None)
    bases = [] if extends is None else extends.value if isinstance(extends.value, list) else [extends]
    return [*(layer for base in bases for layer in _layers(base, loader)), reference.with_value(entries)]


def _with_presets(lab: Node, loader: "Loader") -> Node:
    services = lab.value.get("services")
    if not (services and isinstance(services.value, dict)):
        return lab
    entries = dict(services.value)
    for name, entry in entries.items():
        if isinstance(entry.value, dict) and (use := entry.value.get("use")):
            presets = {path.stem: path for path in bundled.PRESETS.glob("*.yaml")}
            if use.text not in presets:
                raise use.error(f"there is no preset `{use.text}`", suggestion(use.text, presets))
            with loader.following(use, presets[use.text]) as preset:
                entries[name] = _merge(preset, entry, ("services", name))
    return lab.with_value(lab.value | {"services": services.with_value(entries)})


def _find(reference: Node) -> Path:
    labs = bundled_labs()
    if reference.text in labs:
        return labs[reference.text]
    path = reference.source.path.parent / reference.text
    if not path.is_file():
        beside = (file.name for file in reference.source.path.parent.glob("*.y*ml"))
        raise reference.error(
            f"there is no lab `{reference.text}`", suggestion(reference.text, [*labs, *beside])
        )
    return path


def _merge(base: Node, layer: Node, path: tuple[str, ...] = (), *, keeps_null: bool = False) -> Node:
    """Mappings merge and null removes. Of lists, `secrets` and `setup` add up, and the others replace.

    With `keeps_null`, a null in `services` stays, to remove something of a Compose file's later.
    """
    if path in (("secrets",), ("setup",)) and isinstance(base.value, list) and isinstance(layer.value, list):
        return layer.with_value(base.value + layer.value)
    if not (isinstance(base.value, dict) and isinstance(layer.value, dict)):
        return layer
    merged = dict(base.value)
    if path[:-1] == ("services",) and layer.value.keys() & {"command", "python"}:
        merged = {key: child for key, child in merged.items() if key not in ("command", "python")}
    for key, child in layer.value.items():
        if child.value is None and path[:1] != ("vars",) and not (keeps_null and path[:1] == ("services",)):
            merged.pop(key, None)
        else:
            merged[key] = (
                _merge(merged[key], child, (*path, key), keeps_null=keeps_null) if key in merged else child
            )
    return layer.with_value(merged)


def _check_services(file: LabFile, services: Node) -> None:
    for name, entry in file.services.items():
        node = services.value[name]
        if meaning := RESERVED.get(name):
            raise node.error(
                f"`{name}` names {meaning} on links, so a service cannot have that name",
                f"Rename it, or leave it out with `services: {{{name}: null}}` in the lab."
                if file.compose
                else "",
            )
        if (
            (program := node.value.get("command"))
            and program.height
            and Path(program.value[0].text).name in _ENGINES
        ):
            raise program.error(
                "the lab could kill only this command, and its container would live on",
                "Start the server itself, and use -c docker with a `dockerfile` to run it in a container.",
            )
        if entry.wiring.tls and entry.wiring.protocol == "postgres":
            raise node.value["tls"].error(
                "PostgreSQL negotiates TLS inside the session, which the proxy cannot read"
            )
        for earlier in entry.after:
            if earlier not in file.services:
                raise node.value["after"].error(
                    f"there is no service `{earlier}`", suggestion(earlier, file.services)
                )
            if file.services[earlier].launcher.raw.get("autostart") is False:
                raise node.value["after"].error(
                    f"`{earlier}` has `autostart: false`, so no service can start after it"
                )
    try:
        TopologicalSorter({name: entry.after for name, entry in file.services.items()}).prepare()
    except CycleError as error:
        raise services.error(f"`after` goes in a circle: {' -> '.join(error.args[1])}") from None


def _check_hostnames(file: LabFile, services: Node) -> None:
    owners: dict[str, str] = {}
    for name, entry in file.services.items():
        for hostname in entry.wiring.hostnames:
            node = services.value[name].value["hostnames"]
            if entry.wiring.protocol != "http":
                raise node.error(
                    f"`hostnames` is for HTTP, and {name} speaks {entry.wiring.protocol}",
                    f"Give its callers `link('{name}')`.",
                )
            if owners.setdefault(hostname, name) != name:
                raise node.error(f"{owners[hostname]} already stands in for `{hostname}`")


def _check_evidence(file: LabFile, merged: Node) -> None:
    for name in sorted(MANIFEST_FIELDS & file.manifest.keys()):
        raise merged.value["manifest"].value[name].error(f"every manifest has its own `{name}`; choose another")
    for name, entry in file.evidence.items():
        node = merged.value["evidence"].value[name]
        if name in BUNDLE_FILES:
            raise node.error(f"every bundle has its own {name}; choose another name")
        if (entry.format == "chain") != (entry.key is not None):
            raise node.error("`key` and `format: chain` go together")
        if entry.key and entry.key not in file.secrets:
            raise node.value["key"].error(
                f"there is no secret `{entry.key}`", suggestion(entry.key, file.secrets)
            )


def _holds_module(folder: Path, name: str) -> bool:
    return (folder / f"{name}.py").is_file() or (folder / name).is_dir()
