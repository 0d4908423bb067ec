"""Checks a bundle's evidence files by their formats, and against each other."""

from collections.abc import Callable, Mapping
from typing import IO, Any

from cyberguard import chain
from cyberlab.evidence import formats
from cyberlab.evidence.formats import Broken
from cyberlab.evidence.manifest import Kept


def inspect(
    kept: Mapping[str, Kept],
    labels: Mapping[str, Any],
    keys: Mapping[str, str],
    read: Callable[[str], IO[bytes]],
) -> dict[str, str]:
    """What is wrong with each file that has something wrong. A chain whose key is not given is passed over."""
    broken: dict[str, str] = {}
    cited: list[chain.Position] = []
    one_chain = sum(entry.format == "chain" for entry in kept.values()) == 1
    for name, entry in sorted(kept.items(), key=lambda item: item[1].format == "chain"):
        try:
            with read(name) as file:
                if entry.format == "json":
                    formats.check_json(file.read())
                elif entry.format == "export":
                    cited += _cited_by(formats.check_export(file.read()), labels)
                elif entry.key and entry.key in keys:
                    formats.check_chain(file, keys[entry.key], cited if one_chain else ())
        except Broken as problem:
            broken[name] = str(problem)
    return broken


def _cited_by(export: dict[str, Any], labels: Mapping[str, Any]) -> list[chain.Position]:
    """The ledger positions that an export rests on, once it is known to be of the manifest's run."""
    for name in ("incident_id", "run_id"):
        if labels.get(name, export[name]) != export[name]:
            raise Broken(f"its {name} is {export[name]}, but the manifest's is {labels[name]}")
    try:
        cited = [chain.Position(int(event["sequence"]), event["mac"]) for event in export["events"]]
        if export["audit"]["status"] == "valid":
            cited.append(chain.Position(int(export["audit"]["length"]), export["audit"]["head"]))
    except (LookupError, TypeError, ValueError) as error:
        raise Broken(f"it is not a run's export: {error!r}") from None
    return cited
