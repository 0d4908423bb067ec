"""Checks a bundle's evidence files by their formats, and against its chain if it holds just one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

from msgspec import structs

from cyberguard import chain
from cyberlab.evidence.formats import base, chained, export
from cyberlab.evidence.formats.base import Broken, Excerpt, TooLarge, UnknownVersion
from cyberlab.model.evidence import EvidenceFile

_CHECKS: Mapping[str, base.Check] = {"json": base.check_json, "export": export.check}


@dataclass
class Inspection:
    broken: dict[str, Exception] = field(default_factory=dict)
    """What is wrong with each file that has something wrong."""
    unchecked: dict[str, TooLarge | UnknownVersion] = field(default_factory=dict)
    lengths: dict[str, int] = field(default_factory=dict)
    """The length of each chain that is whole."""

    def applied_to(self, files: Mapping[str, EvidenceFile]) -> dict[str, EvidenceFile]:
        broken, unchecked = (
            {name: str(why) for name, why in each.items()} for each in (self.broken, self.unchecked)
        )
        return {
            name: structs.replace(file, broken=broken.get(name), unchecked=unchecked.get(name))
            for name, file in files.items()
        }


def inspect(
    files: Mapping[str, EvidenceFile],
    labels: Mapping[str, Any],
    keys: Mapping[str, str],
    read: Callable[[str], IO[bytes]],
) -> Inspection:
    """A chain whose key is not given is checked for all but its MACs."""
    found = Inspection()
    excerpts: dict[str, Excerpt] = {}
    one_chain = sum(entry.format == "chain" for entry in files.values()) == 1
    for name, entry in sorted(files.items(), key=lambda item: item[1].format == "chain"):
        try:
            with read(name) as file:
                if entry.format == "chain":
                    _inspect_chain(name, file, keys.get(entry.key or ""), excerpts if one_chain else {}, found)
                elif entry.format in _CHECKS and (excerpt := _CHECKS[entry.format](file, labels)):
                    excerpts[name] = excerpt
        except (Broken, chain.ChainViolation) as problem:
            found.broken[name] = problem
        except (TooLarge, UnknownVersion) as reason:
            found.unchecked[name] = reason
    return found


def _inspect_chain(
    name: str, file: IO[bytes], key: str | None, excerpts: Mapping[str, Excerpt], found: Inspection
) -> None:
    anchor, entries = chained.read_history(file)
    disputes: dict[str, list[str]] = {each: [] for each in excerpts}
    for each, excerpt in excerpts.items():
        entries = excerpt.compared(entries, disputes[each].append)
    known = [position for excerpt in excerpts.values() for position in excerpt.positions]
    found.lengths[name] = chained.check_chain(anchor, entries, key, known)
    found.broken |= {
        each: Broken(f"{problems[0]} of {name}") for each, problems in disputes.items() if problems
    }
