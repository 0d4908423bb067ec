"""Checks a bundle's evidence files by their formats, and against each other.

Where a bundle holds one chain, that is the ledger, and each export must agree with it: every event is the
ledger's record at that place, byte for byte, and no record of the run is left out.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

import msgspec

from cyberguard import chain
from cyberlab.evidence import formats
from cyberlab.evidence.formats import Broken, Export, TooLarge, UnknownVersion
from cyberlab.evidence.manifest import Kept


@dataclass
class Inspection:
    broken: dict[str, Exception] = field(default_factory=dict)
    """What is wrong with each file that has something wrong."""
    unchecked: dict[str, TooLarge | UnknownVersion] = field(default_factory=dict)
    lengths: dict[str, int] = field(default_factory=dict)
    """Of each chain that is whole."""


class _Belonging(msgspec.Struct):
    incident_id: str | None = None
    run_id: str | None = None


def inspect(
    kept: Mapping[str, Kept],
    labels: Mapping[str, Any],
    keys: Mapping[str, str],
    read: Callable[[str], IO[bytes]],
) -> Inspection:
    """A chain whose key is not given is checked for all but its MACs."""
    found = Inspection()
    exports: dict[str, Export] = {}
    one_chain = sum(entry.format == "chain" for entry in kept.values()) == 1
    for name, entry in sorted(kept.items(), key=lambda item: item[1].format == "chain"):
        try:
            with read(name) as file:
                if entry.format == "json":
                    formats.check_json(file)
                elif entry.format == "export":
                    exports[name] = _of_this_run(formats.check_export(file), labels)
                elif entry.format == "chain":
                    _inspect_chain(name, file, keys.get(entry.key or ""), exports if one_chain else {}, found)
        except (Broken, chain.ChainViolation) as problem:
            found.broken[name] = problem
        except (TooLarge, UnknownVersion) as reason:
            found.unchecked[name] = reason
    return found


def _of_this_run(export: Export, labels: Mapping[str, Any]) -> Export:
    for name, its in (("incident_id", export.incident_id), ("run_id", export.run_id)):
        if labels.get(name, its) != its:
            raise Broken(f"its {name} is {its}, but the manifest's is {labels[name]}")
    return export


def _inspect_chain(
    name: str, file: IO[bytes], key: str | None, exports: Mapping[str, Export], found: Inspection
) -> None:
    anchor, entries = formats.read_history(file)
    disputes: dict[str, list[str]] = {each: [] for each in exports}
    for each, export in exports.items():
        entries = _compared(entries, export, disputes[each].append)
    known = [position for export in exports.values() for position in export.positions]
    found.lengths[name] = formats.check_chain(anchor, entries, key, known)
    found.broken |= {
        each: Broken(f"{problems[0]} of {name}") for each, problems in disputes.items() if problems
    }


def _compared(
    entries: Iterable[chain.Entry], export: Export, dispute: Callable[[str], None]
) -> Iterator[chain.Entry]:
    """Passes the entries on. Only a record that mentions the run is parsed, and only the first dispute told."""
    entries, records, mention = iter(entries), export.records, chain.canonical(export.run_id)
    for entry in entries:
        yield entry
        sequence, _, body = entry
        if sequence in records:
            if records[sequence] != body:
                dispute(f"its event {sequence} is not record {sequence}")
                break
        elif mention in body and sequence <= export.reach and _belongs(body, export):
            dispute(f"it leaves out this run's record {sequence}")
            break
    yield from entries


def _belongs(body: bytes, export: Export) -> bool:
    try:
        return msgspec.json.decode(body, type=_Belonging) == _Belonging(export.incident_id, export.run_id)
    except (ValueError, RecursionError):
        return False
