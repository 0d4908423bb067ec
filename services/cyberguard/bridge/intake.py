"""Takes in one webhook: a disposition for each of its alerts, and one durable write for them all."""

from datetime import datetime, timedelta

from cyberguard.bridge import dispositions, webhook
from cyberguard.bridge.dispositions import Disposition
from cyberguard.bridge.spool import Received, Spool
from cyberguard.errors import Invalid, Refusal, Unavailable
from cyberguard.protocol import Message


class Taken(Message, omit_defaults=True):
    disposition: Disposition
    incident_id: str | None = None
    error: str | None = None
    reason: str | None = None


class Intake(Message):
    alerts: list[Taken]
    truncated_alerts: int
    """How many the sender says that it left out."""


def take(spool: Spool, hook: webhook.Webhook, now: datetime, remind_after: timedelta) -> Intake:
    taken: list[Taken] = []
    records: list[Received] = []
    unwritten: dict[str, Received] = {}
    for raw in hook.alerts:
        try:
            alert = webhook.occurrence_in(raw, now)
            if webhook.is_monitoring_outage(alert):
                taken.append(
                    Taken(Disposition.IGNORED, None, "monitoring_outage", "its rule could not be evaluated")
                )
                continue
            known = unwritten.get(alert.incident_id) or spool.known(alert.incident_id)
            disposition, record = dispositions.decide(known, alert, remind_after)
        except Unavailable:
            raise
        except Refusal as refusal:
            taken.append(Taken(Disposition.REJECTED, None, refusal.code, refusal.reason))
            continue
        taken.append(Taken(disposition, alert.incident_id))
        if record:
            records.append(record)
            unwritten[alert.incident_id] = record
    if all(each.disposition is Disposition.REJECTED for each in taken):
        raise Invalid("no_valid_alert", f"every alert is rejected; the first: {taken[0].reason}", alerts=taken)
    spool.add(records)
    return Intake(taken, hook.truncated_alerts or 0)
