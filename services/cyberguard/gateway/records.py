"""What the gateway's chained log holds, and how each record is indexed."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Literal

from cyberguard import chain
from cyberguard.alerts import Occurrence
from cyberguard.protocol import Json, Message, WitnessReset
from cyberguard.store import ChainedLog, IndexEntry, Subject


class Verdict(StrEnum):
    VERIFIED = "verified"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"


class Finding(StrEnum):
    """The `reason` of a query or an inspection that had usable data."""

    COLLECTED = "collected"
    BREACH = "breach"
    NO_BREACH = "no_breach"


class Step(StrEnum):
    """The tools that lead from an alert to a verified rollback."""

    QUERY = "guardian/query_prometheus"
    INSPECT = "guardian/inspect_metric_snapshot"
    PROPOSE = "guardian/propose_remediation"
    ROLL_BACK = "guardian/rollback_deployment"
    VERIFY = "guardian/verify_deployment_recovery"

    @property
    def call(self) -> str:
        """The advice to call this tool, for a reply's `next`."""
        return f"call {self.replace('/', '_')}"


SNAPSHOT_STEPS = (Step.QUERY, Step.INSPECT)


class Evidence(Message, kw_only=True, tag="evidence"):
    """What one tool call saw (`source`), and what it concluded from that."""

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

    def index_entry(self) -> IndexEntry:
        tags = [f"incident {self.incident_id}", f"run {self.incident_id} {self.run_id or ''}"]
        if self.action_id:
            tags.append(f"action {self.incident_id} {self.action_id}")
        if self.tool in SNAPSHOT_STEPS:
            tags.append(f"snapshot {self.incident_id}")
        if self.tool == Step.VERIFY and self.source.get("rollout"):
            tags.append(f"rollout {self.action_id}")
        return IndexEntry(tags, [Subject("incident", self.incident_id)])


class Alert(Occurrence, kw_only=True, tag="alert"):
    """The occurrence that an incident is about, as last heard."""

    target: str
    opened_at: datetime
    """When the incident was opened, or last reopened. What was seen before then no longer counts."""

    def index_entry(self) -> IndexEntry:
        return IndexEntry([f"alert {self.incident_id}"], [Subject("incident", self.incident_id)])


class Claim(Message, tag="claim"):
    """An incident is about to propose a rollback. It is stored first, so that no crash can hide a proposal."""

    target: str
    incident_id: str
    last_settled_at: datetime | None
    """When the target's previous rollback ended."""

    def index_entry(self) -> IndexEntry:
        return IndexEntry([f"claim {self.target}"])


class Outcome(StrEnum):
    RESOLVED = "resolved"
    FALSE_ALARM = "false_alarm"
    NEEDS_OPERATOR = "needs_operator"


class ConclusionStatus(StrEnum):
    FINDING = "finding"
    SENT_BACK = "sent_back"
    UNSUPPORTED = "unsupported"


class Conclusion(Message, kw_only=True, tag="conclusion"):
    """An agent's conclusion about an incident, and whether it was accepted. It is never evidence."""

    incident_id: str
    outcome: Outcome
    summary: str
    decision: ConclusionStatus
    rests_on: list[str]
    """The IDs of the evidence and actions that support it."""
    missing: list[str]
    at: datetime

    def index_entry(self) -> IndexEntry:
        return IndexEntry([f"conclusion {self.incident_id}"])


class Witnessed(Message, tag="witnessed"):
    """The furthest position seen in the executor's ledger."""

    length: int
    head: str
    at: datetime
    reset: WitnessReset | None = None

    def index_entry(self) -> IndexEntry:
        return IndexEntry(["witnessed", "noted"] if self.reset else ["witnessed"])


class IncidentSeen(Message, tag="noted"):
    """An incident that the gateway first heard of from the ledger, which it had read up to `after`."""

    incident_id: str
    after: int

    def index_entry(self) -> IndexEntry:
        return IndexEntry(["noted"], [Subject("incident", self.incident_id)])


Record = Evidence | Alert | Claim | Conclusion | Witnessed | IncidentSeen
Log = ChainedLog[Record]


def open_log(folder: Path, key: chain.Key) -> Log:
    return ChainedLog(folder, "evidence", key, Record, lambda record: record.index_entry())


def alert_of(log: Log, incident_id: str) -> Alert | None:
    return log.last(f"alert {incident_id}", Alert)


def claim_on(log: Log, target: str) -> Claim | None:
    return log.last(f"claim {target}", Claim)


def last_rollout_evidence(log: Log, action_id: str) -> Evidence | None:
    """The newest verification of a rollback that could read its Deployment."""
    return log.last(f"rollout {action_id}", Evidence)


def conclusions_of(log: Log, incident_id: str) -> Iterator[Conclusion]:
    return (record for _, _, record in log.scan(f"conclusion {incident_id}") if isinstance(record, Conclusion))


def last_snapshot_evidence(log: Log, alert: Alert) -> Evidence | None:
    """The newest query or inspection since the incident was opened."""
    latest = log.last(f"snapshot {alert.incident_id}", Evidence)
    return latest if latest and latest.collected_at >= alert.opened_at else None
