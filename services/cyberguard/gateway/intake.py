"""Opens an incident for each alert occurrence that the policy covers. An alert is never evidence."""

from datetime import datetime

from msgspec.structs import asdict

from cyberguard.alerts import MAX_INTAKE, Acknowledgement, AlertState, Declined, Delivery, Occurrence
from cyberguard.clock import Clock
from cyberguard.gateway.policy import Policy
from cyberguard.gateway.records import Alert, Finding, Log, alert_of, last_snapshot_evidence
from cyberguard.web.routes import Call, Route, bearer


class Intake:
    def __init__(self, policy: Policy, log: Log, clock: Clock) -> None:
        self._policy = policy
        self._log = log
        self._clock = clock

    def route(self, bridge_token: str) -> Route:
        async def deliver(call: Call) -> object:
            return self.take(call.body(Delivery))

        return Route("POST", "/alerts", deliver, [bearer({"bridge": bridge_token})], MAX_INTAKE)

    def take(self, delivery: Delivery) -> Acknowledgement:
        declined: list[Declined] = []
        records: list[Alert] = []
        unwritten: dict[str, Alert] = {}
        for occurrence in delivery.occurrences:
            incident_id = occurrence.incident_id
            if known := unwritten.get(incident_id) or alert_of(self._log, incident_id):
                alert = updated_alert(known, occurrence, self._cleared_at(known), self._clock.now())
            elif rule := self._policy.rule_for(occurrence.labels):
                alert = Alert(**asdict(occurrence), target=rule.target, opened_at=self._clock.now())
            else:
                alert = None
                declined.append(Declined(incident_id, "no_rule", "no rule of the policy covers this alert"))
            if alert:
                records.append(alert)
                unwritten[incident_id] = alert
        if records:
            self._log.append(*records)
        return Acknowledgement(delivery.nonce, declined)

    def _cleared_at(self, alert: Alert) -> datetime | None:
        latest = last_snapshot_evidence(self._log, alert)
        return latest.collected_at if latest and latest.reason == Finding.NO_BREACH else None


def updated_alert(
    known: Alert, occurrence: Occurrence, cleared_at: datetime | None, now: datetime
) -> Alert | None:
    """The record that a later delivery of a known occurrence adds, if any."""
    if occurrence.received_at <= known.received_at:
        return None
    since_cleared = cleared_at is not None and occurrence.received_at > cleared_at
    reopens = occurrence.state is AlertState.FIRING and (known.state is AlertState.RESOLVED or since_cleared)
    if not reopens and (occurrence.state, occurrence.annotations) == (known.state, known.annotations):
        return None
    return Alert(**asdict(occurrence), target=known.target, opened_at=now if reopens else known.opened_at)
