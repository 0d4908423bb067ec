"""A proof's file: which playbooks make up its parts, and which names may appear in its report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from cyberlab.model.errors import BadUsage
from cyberlab.model.types import StrictStruct
from cyberlab.playbook import discovery, document, shapes
from cyberlab.playbook.document import Node
from cyberlab.playbook.load import Loader, load
from cyberlab.playbook.play import Play


class PartEntry(StrictStruct):
    name: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9-]{0,63}\Z", description="a name such as live-matrix")]
    playbooks: Annotated[list[Node], Meta(min_length=1)]
    connection: Literal["local", "docker"] = "local"
    checks: Annotated[int, Meta(ge=1)] | None = None
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 120


class ProofFile(StrictStruct):
    format_version: Literal[1]
    api_cost_usd: Annotated[float, Meta(ge=0, le=1e9)]
    parts: Annotated[list[PartEntry], Meta(min_length=1)]
    report: list[str]


@dataclass(frozen=True)
class Part:
    entry: PartEntry
    playbooks: list[Path]
    plays: list[Play]

    @property
    def name(self) -> str:
        return self.entry.name


@dataclass(frozen=True)
class Proof:
    path: Path
    fast: bool
    parts: list[Part]
    allowlist: frozenset[str]
    api_cost_usd: float

    @property
    def in_docker(self) -> list[Part]:
        return [part for part in self.parts if part.entry.connection == "docker"]


def read(path: Path, *, fast: bool) -> Proof:
    """Every playbook is loaded, so that a mistake in the last part shows before the first has run."""
    root = document.read(path := path.resolve())
    shapes.mapping(root, "a proof, which is a mapping with `parts` and `report`")
    file: ProofFile = shapes.read(ProofFile, root, Loader(root, {}, [document.MAX_NODES]))
    parts: dict[str, Part] = {}
    for entry, node in zip(file.parts, root.value["parts"].value, strict=True):
        if entry.name in parts:
            raise node.error(f"there is already a part named {entry.name}")
        playbooks = list(dict.fromkeys(found for name in entry.playbooks for found in _find(name)))
        parts[entry.name] = Part(entry, playbooks, [play for each in playbooks for play in load(each)])
    chosen = [part for part in parts.values() if not fast or part.entry.connection == "local"]
    if not chosen:
        raise BadUsage(f"every part of {path.name} needs Docker, so --fast would prove nothing")
    return Proof(path, fast, chosen, frozenset(file.report), file.api_cost_usd)


def _find(name: Node) -> list[Path]:
    place = name.source.path.parent / name.text
    if not name.text or not place.exists():
        raise name.error(
            f"expected the path of a playbook or folder, from this file; found {shapes.describe(name)}",
            discovery.similar_file(name.text, name.source.path.parent),
        )
    return discovery.find([str(place)])
