"""`manifest.json`: what ran, where, and what came of it."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from cyberlab.verdict import Verdict

NAME = "manifest.json"
FORMAT_VERSION = 1


class Check(Struct, omit_defaults=True):
    name: str
    result: Verdict
    where: str
    seconds: float
    detail: str | None = None


class Kept(Struct, omit_defaults=True):
    """One of the services' evidence files."""

    format: Literal["raw", "json", "chain", "export"]
    key: str | None = None
    broken: str | None = None
    """What was wrong with it when the bundle was made."""
    broken_on_purpose: bool = False


class Manifest(Struct):
    format_version: int
    bundle: str
    lab: str
    play: str
    playbook: str
    verdict: Verdict
    reasons: list[str]
    """What counts against the run, apart from its checks."""
    started_at: datetime
    finished_at: datetime
    ran_on: dict[str, str]
    labels: dict[str, Any]
    """The IDs and mode labels that the lab declares."""
    evidence: dict[str, Kept]
    checks: list[Check]
