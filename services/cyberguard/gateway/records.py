"""What the gateway's chained log holds, and where each record is filed."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Literal

from cyberguard import chain
from cyberguard.catalog import Filing, Subject
from cyberguard.protocol import Json, Message, WitnessReset
from cyberguard.store import ChainedLog


class Verdict(StrEnum):
    VERIFIED = "verified"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"


class Evidence(Message, kw_only=True, tag="evidence"):
    """What one tool call saw (`source`), and what it made of that."""

    tool_call_id: str
    tool: str
    incident_id: str
    run_id: str | None
    scenario_id: str
    environment: Literal["lab", "simulation", "live"]
    execution: Literal["real", "simulated", "caller_reported"]
    collected_at: datetime
    began_after: int
    """The log's length when the call began. Records after that one overlap it in time."""
    verdict: Verdict | None = None
    reason: str | None = None
    detail: str | None = None
    verification_scope: str | None = None
    reported_verdict: str | None = None
    action_id: str | None = None
    action_head: str | None = None
    """The action's `head` while it was observed, if the ledger could be read."""
    source: Json
    sha256: str = ""
    envelope_sha256: str = ""

    def filing(self) -> Filing:
        tags = [f"incident {self.incident_id}", f"run {self.incident_id} {self.run_id or ''}"]
        return Filing(tags, [Subject("incident", self.incident_id)])


class Witnessed(Message, tag="witnessed"):
    """The furthest position seen in the executor's ledger."""

    length: int
    head: str
    at: datetime
    reset: WitnessReset | None = None

    def filing(self) -> Filing:
        return Filing(["witnessed", "noted"] if self.reset else ["witnessed"])


class Noted(Message, tag="noted"):
    """An incident that the gateway first heard of from the ledger, which it had read up to `after`."""

    incident_id: str
    after: int

    def filing(self) -> Filing:
        return Filing(["noted"], [Subject("incident", self.incident_id)])


Record = Evidence | Witnessed | Noted
Log = ChainedLog[Record]


def open_log(folder: Path, key: chain.Key) -> Log:
    return ChainedLog(folder, "evidence", key, Record, lambda record: record.filing())
