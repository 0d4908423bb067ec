"""The signed index of one invocation. It lists what the invocation left, so that a missing bundle shows."""

import re
from datetime import datetime

from msgspec import Struct

from cyberlab.model.verdict import Verdict

FORMAT_VERSION = 1
PAYLOAD_TYPE = "application/vnd.cyberguard-lab.index+json"

INVOCATION = r"\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{8}"
"""An invocation's ID. They sort by when they began."""
NAMED = re.compile(rf"index-({INVOCATION})\.dsse\.json")


class Index(Struct):
    format_version: int
    invocation: str
    command: str
    started_at: datetime
    finished_at: datetime | None
    """`None` while it runs, and forever if it was killed."""
    verdict: Verdict
    bundles: dict[str, str]
    """The digest of each one's `SHA256SUMS`, by its path from the index."""
    files: dict[str, str]
    """The digests of its other files, such as an exploration's summary."""


def name_of(invocation: str) -> str:
    return f"index-{invocation}.dsse.json"
