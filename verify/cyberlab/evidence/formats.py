"""Checks of the services' evidence. Each takes bytes and trusts nothing that the services computed."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple

import msgspec

from cyberguard import chain

EXPORT_VERSION = 1
MAX_DOCUMENT = 64 * 1024 * 1024
MAX_RECORD = 16 * 1024 * 1024

_VERSION = re.compile(rb'\{"format_version":(\d{1,9}),')


class Broken(Exception):
    """A file is not what its format promises."""


class TooLarge(Exception):
    """Nothing is known against the file, but it cannot be checked."""


class UnknownVersion(Exception):
    def __init__(self, version: int) -> None:
        super().__init__(f"its format version {version} is unknown to this release")
        self.version = version


class Export(NamedTuple):
    """What a run's export says of the ledger."""

    incident_id: str
    run_id: str
    positions: list[chain.Position]
    records: dict[int, bytes]
    """Its events, in canonical form, by sequence number."""
    reach: int
    """The ledger's length when the export was made; 0 if the ledger could not be read."""


def read_history(file: IO[bytes]) -> tuple[chain.Anchor, Iterator[chain.Entry]]:
    lines = iter(partial(file.readline, MAX_RECORD), b"")
    opening = next(lines, b"")
    if (version := _VERSION.match(opening)) and int(version[1]) != chain.FORMAT_VERSION:
        raise UnknownVersion(int(version[1]))
    return chain.read_history(itertools.chain([opening], lines))


def check_chain(
    anchor: chain.Anchor, entries: Iterable[chain.Entry], key: str | None, known: Iterable[chain.Position]
) -> int:
    """Its length, if it ends exactly where its anchor says. With the key, its MACs and seal are checked."""
    if key is None:
        end = _follow(entries, [anchor.position, *known])
    else:
        keyed = chain.Key(key)
        end = chain.verify(keyed, entries, [keyed.unseal(anchor), *known])
    if end != anchor.position:
        raise Broken(f"record {anchor.position.length + 1} lies beyond the sealed length")
    return end.length


def _follow(entries: Iterable[chain.Entry], known: list[chain.Position]) -> chain.Position:
    """What can be seen without the key: the numbering, and which MAC stands where."""
    places, wanted = {position.length for position in known}, sorted(set(known))
    length, head = chain.GENESIS
    seen = {length: head}
    for length, (sequence, head, _) in enumerate(entries, start=1):
        if sequence != length:
            raise chain.RecordOutOfPlace(length, sequence)
        if length in places:
            seen[length] = head
    for position in wanted:
        if position.length > length:
            raise chain.ChainCutShort(length, wanted[-1].length)
        if seen.get(position.length) != position.head:
            raise chain.ChainForked(position.length)
    return chain.Position(length, head)


def check_json(file: IO[bytes]) -> None:
    try:
        msgspec.json.decode(_whole(file), type=msgspec.Raw)
    except (ValueError, RecursionError) as error:
        raise Broken(f"it is not JSON: {error}") from None


def check_export(file: IO[bytes]) -> Export:
    """One run's export: its digest, each piece of evidence's two digests, and that it holds no other run."""
    try:
        export = json.loads(_whole(file))
        if (version := msgspec.convert(export["format_version"], int)) != EXPORT_VERSION:
            raise UnknownVersion(version)
        _check_digest(export, "export_sha256", "the export")
        for item in export["evidence"]:
            what = f"the evidence {item['tool_call_id']}"
            if chain.digest(item["source"]) != item["sha256"]:
                raise Broken(f"{what} does not match its sha256")
            _check_digest(item, "envelope_sha256", what)
        records = [*export["evidence"], *(e["record"] for e in export["events"])]
        records += [action["proposal"] for action in export["actions"]]
        if any((r["incident_id"], r["run_id"]) != (export["incident_id"], export["run_id"]) for r in records):
            raise Broken("it holds a record of another run")
        return _claims(export)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise Broken(f"it is not a run's export: {type(error).__name__}: {error}") from None


def _claims(export: dict[str, Any]) -> Export:
    events, audit = export["events"], export["audit"]
    cited = [(event["sequence"], event["mac"]) for event in events]
    records = {event["sequence"]: chain.canonical(event["record"]) for event in events}
    if len(records) != len(events):
        raise Broken("it holds one event twice")
    reach = 0
    if audit["status"] == "valid":
        cited.append((reach := audit["length"], audit["head"]))
    return msgspec.convert((export["incident_id"], export["run_id"], cited, records, reach), Export)


def _check_digest(document: dict[str, Any], field: str, what: str) -> None:
    if chain.digest({name: value for name, value in document.items() if name != field}) != document[field]:
        raise Broken(f"{what} does not match its {field}")


def _whole(file: IO[bytes]) -> bytes:
    if len(data := file.read(MAX_DOCUMENT + 1)) > MAX_DOCUMENT:
        raise TooLarge(f"it is over the limit of {MAX_DOCUMENT >> 20} MiB for JSON; keep it as `format: raw`")
    return data
