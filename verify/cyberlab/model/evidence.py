"""The services' evidence files, and the names in a bundle that a lab cannot use for its own."""

from typing import Literal

from msgspec import Struct

EvidenceFormat = Literal["raw", "json", "chain", "export"]

BUNDLE_FILES = {
    *("manifest.json", "trace.json", "source-tree.json", "junit.xml", "report.html", "logs", "playbook"),
    *("SHA256SUMS", "attestation.dsse.json"),
}
MANIFEST_FIELDS = {
    *("format_version", "bundle", "invocation", "lab", "play", "playbook", "verdict", "reasons", "started_at"),
    *("finished_at", "ran_on", "evidence", "checks", "tags", "extra_vars", "caveats", "labels"),
}


class EvidenceFile(Struct, frozen=True, omit_defaults=True):
    format: EvidenceFormat
    key: str | None = None
    broken: str | None = None
    """What was wrong with it when the bundle was made."""
    broken_on_purpose: bool = False
    unchecked: str | None = None
    """Why it could not be checked then."""
