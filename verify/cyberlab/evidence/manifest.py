"""`manifest.json`: what ran, where, and what came of it."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, field, structs

from cyberlab.evidence import documents, index
from cyberlab.model.evidence import MANIFEST_FIELDS, EvidenceFile
from cyberlab.model.verdict import Verdict

NAME = "manifest.json"
FORMAT_VERSION = 1
BUNDLE = r"LAB-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

BundleName = Annotated[str, Meta(pattern=rf"^{BUNDLE}\Z")]


class Check(Struct, omit_defaults=True):
    name: str
    result: Verdict
    where: str
    seconds: float
    detail: str | None = None


class Manifest(Struct):
    format_version: int
    bundle: BundleName
    invocation: Annotated[str, Meta(pattern=rf"^{index.INVOCATION}\Z")]
    lab: str
    play: str
    playbook: str
    verdict: Verdict
    reasons: list[str]
    """What counts against the run, apart from its checks."""
    started_at: datetime
    finished_at: datetime
    ran_on: dict[str, str]
    evidence: dict[str, EvidenceFile]
    checks: list[Check]
    tags: list[str] = field(default_factory=list)
    """If there are any, only the tasks with one of these tags ran."""
    extra_vars: list[str] = field(default_factory=list)
    """The names that `-e` set. Their values may be secret."""
    caveats: list[str] = field(default_factory=list)
    """What the lab says that a run on it does not prove."""
    labels: dict[str, Any] = field(default_factory=dict)
    """The IDs and mode labels that the lab declares. In the file they stand beside the other fields."""

    @property
    def tally(self) -> str:
        return (
            f"{sum(check.result is Verdict.PASSED for check in self.checks):,} of {len(self.checks):,} checks"
        )


def encode(manifest: Manifest) -> bytes:
    fields = structs.asdict(manifest)
    labels, last = fields.pop("labels"), {name: fields.pop(name) for name in ("evidence", "checks")}
    return documents.pretty(
        fields | {name: labels[name] for name in labels if name not in MANIFEST_FIELDS} | last
    )


def decode(data: bytes) -> Manifest:
    documents.check_version(NAME, data, FORMAT_VERSION)
    manifest = documents.decode(NAME, data, Manifest)
    fields = documents.decode(NAME, data, dict[str, Any])
    manifest.labels = {name: value for name, value in fields.items() if name not in MANIFEST_FIELDS}
    return manifest
