"""The export of one run that CyberGuard's gateway makes.

It must agree with the ledger: every event is the ledger's record at that place, byte for byte, and no record of
the run is left out.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, Any, NamedTuple

import msgspec

from cyberguard import chain
from cyberlab.evidence.formats.base import Broken, UnknownVersion, whole

VERSION = 1


class _Run(msgspec.Struct):
    incident_id: str | None = None
    run_id: str | None = None


class Export(NamedTuple):
    """What a run's export says of the ledger."""

    incident_id: str
    run_id: str
    positions: list[chain.Position]
    records: dict[int, bytes]
    """Its events, in canonical form, by sequence number."""
    reach: int
    """The ledger's length when the export was made; 0 if the ledger could not be read."""

    def compared(self, entries: Iterable[chain.Entry], dispute: Callable[[str], None]) -> Iterator[chain.Entry]:
        """Only a record that mentions the run is parsed."""
        entries, records, mention = iter(entries), self.records, chain.canonical(self.run_id)
        for entry in entries:
            yield entry
            sequence, _, body = entry
            if sequence in records:
                if records[sequence] != body:
                    dispute(f"its event {sequence} is not record {sequence}")
                    break
            elif mention in body and sequence <= self.reach and self._is_of_this_run(body):
                dispute(f"it leaves out this run's record {sequence}")
                break
        yield from entries

    def _is_of_this_run(self, body: bytes) -> bool:
        try:
            return msgspec.json.decode(body, type=_Run) == _Run(self.incident_id, self.run_id)
        except (ValueError, RecursionError):
            return False


def check(file: IO[bytes], labels: Mapping[str, Any]) -> Export:
    """Check its digest, each piece of evidence's two digests, and that it holds no other run."""
    try:
        export = json.loads(whole(file))
        if (version := msgspec.convert(export["format_version"], int)) != VERSION:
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
        for name in ("incident_id", "run_id"):
            if labels.get(name, export[name]) != export[name]:
                raise Broken(f"its {name} is {export[name]}, but the manifest's is {labels[name]}")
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
