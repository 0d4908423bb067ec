"""Checks of the services' evidence. Each takes bytes and trusts nothing that the services computed."""

import json
from collections.abc import Iterable
from typing import Any

from cyberguard import chain


class Broken(Exception):
    """A file is not what its format promises."""


def check_chain(lines: Iterable[bytes], key: str, known: Iterable[chain.Position] = ()) -> chain.Position:
    """A whole history: every MAC, the seal, and that it ends exactly where the seal says."""
    keyed = chain.Key(key)
    try:
        anchor, entries = chain.read_history(lines)
        sealed = keyed.unseal(anchor)
        end = chain.verify(keyed, entries, [sealed, *known])
    except chain.ChainViolation as violation:
        raise Broken(str(violation)) from None
    if end != sealed:
        raise Broken(f"record {sealed.length + 1} lies beyond the sealed length")
    return end


def check_json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Broken(f"it is not JSON: {error}") from None


def check_export(data: bytes) -> dict[str, Any]:
    """One run's export: its digest, each piece of evidence's two digests, and that it holds no other run."""
    export: dict[str, Any] = check_json(data)
    try:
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
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Broken(f"it is not a run's export: {error!r}") from None
    return export


def _check_digest(document: dict[str, Any], field: str, what: str) -> None:
    if chain.digest({name: value for name, value in document.items() if name != field}) != document[field]:
        raise Broken(f"{what} does not match its {field}")
