"""The report, made from the parts' verified bundles. Labels and observed values pass an allowlist."""

from collections.abc import Collection, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from cyberlab.evidence import manifest
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.verdict import Verdict
from cyberlab.proof.commit import Tree
from cyberlab.proof.definition import Part
from cyberlab.proof.errors import Disproved

FORMAT_VERSION = 1


class Check(Struct, omit_defaults=True):
    name: str
    result: str
    observed: dict[str, Any] | None = None


class PlayReport(Struct, omit_defaults=True):
    name: str
    bundle: str
    modes: dict[str, Any]
    checks: list[Check]


class PartReport(Struct):
    name: str
    connection: str
    seconds: float
    checks_passed: int
    plays: list[PlayReport]


class Report(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    ok: Literal[True] = True
    """Always true, as a failed proof has no report."""
    scope: Literal["fast", "full"]
    commit: str
    finished_at: datetime
    api_cost_usd: float
    images: list[str]
    clean_up: Literal["confirmed"]
    parts: list[PartReport]


class _Event(Struct):
    name: str = ""
    check: bool = False
    result: str = ""
    observed: dict[str, Any] | None = None


class _Trace(Struct):
    events: list[_Event]


def allowed(value: Any, allowlist: Collection[str]) -> Any:
    """The value without the names that are not listed, at any depth."""
    if isinstance(value, Mapping):
        return {name: allowed(child, allowlist) for name, child in value.items() if name in allowlist}
    return [allowed(child, allowlist) for child in value] if isinstance(value, list) else value


def of_part(
    part: Part, folder: Path, seconds: float, tree: Tree, images: Collection[str], allowlist: Collection[str]
) -> PartReport:
    bundles = {
        path.parent: manifest.decode(path.read_bytes()) for path in folder.glob(f"LAB-*/{manifest.NAME}")
    }
    if sorted(each.play for each in bundles.values()) != sorted(play.name for play in part.plays):
        raise CouldNotRun(f"the part {part.name} did not leave one bundle for each of its plays")
    plays = []
    for bundle, described in sorted(bundles.items(), key=lambda each: each[1].started_at):
        ran = msgspec.json.decode((bundle / "source-tree.json").read_bytes(), type=Tree)
        tree.confirm(ran, f"when the part {part.name} ran")
        if part.entry.connection == "docker" and described.ran_on["image"] not in images:
            raise CouldNotRun(f"the part {part.name} did not run on an image that the proof built")
        checks = [
            Check(event.name, event.result, allowed(event.observed, allowlist) or None)
            for event in msgspec.json.decode((bundle / "trace.json").read_bytes(), type=_Trace).events
            if event.check and event.result != "skipped"
        ]
        plays.append(PlayReport(described.play, described.bundle, allowed(described.labels, allowlist), checks))
    passed = sum(check.result == Verdict.PASSED for play in plays for check in play.checks)
    if part.entry.checks not in (None, passed):
        raise Disproved(f"the part {part.name} passed {passed} checks, and should have {part.entry.checks}")
    return PartReport(part.name, part.entry.connection, round(seconds, 1), passed, plays)
