"""Handles one webhook: a disposition for each of its alerts, and one durable write for them all."""

from collections import defaultdict
from datetime import datetime, timedelta
from itertools import chain

from cyberguard.bridge import dispositions, webhook
from cyberguard.bridge.dispositions import Disposition
from cyberguard.bridge.spool import Received, Spool, Truncation
from cyberguard.errors import Invalid, Refusal, Unavailable
from cyberguard.protocol import Message


class AlertResult(Message, omit_defaults=True):
    disposition: Disposition
    incident_id: str | None = None
    error: str | None = None
    reason: str | None = None


class IntakeReply(Message):
    alerts: list[AlertResult]
    truncated_alerts: int
    """How many alerts the sender says that it left out."""


def take(spool: Spool, hook: webhook.Webhook, now: datetime, remind_after: timedelta) -> IntakeReply:
    results: list[AlertResult] = []
    records: list[Received | Truncation] = []
    unwritten: dict[str, Received] = {}
    by_fingerprint: dict[str, list[Received]] = defaultdict(list)
    for raw in hook.alerts:
        try:
            alert = webhook.occurrence_in(raw, now)
            if webhook.is_monitoring_outage(alert):
                results.append(
                    AlertResult(
                        Disposition.IGNORED, None, "monitoring_outage", "its rule could not be evaluated"
                    )
                )
                continue
            known = unwritten.get(alert.incident_id) or spool.known(alert.incident_id)
            if known is None:
                stored = spool.with_fingerprint(alert.fingerprint)
                history = chain(reversed(by_fingerprint[alert.fingerprint]), stored)
                known, alert = dispositions.pair(alert, history)
            disposition, record = dispositions.decide(known, alert, remind_after)
        except Unavailable:
            raise
        except Refusal as refusal:
            results.append(AlertResult(Disposition.REJECTED, None, refusal.code, refusal.reason))
            continue
        results.append(AlertResult(disposition, alert.incident_id))
        if record:
            records.append(record)
            unwritten[alert.incident_id] = record
            if record.can_pair:
                by_fingerprint[alert.fingerprint].append(record)
    if all(each.disposition is Disposition.REJECTED for each in results):
        raise Invalid(
            "no_valid_alert", f"every alert is rejected; the first: {results[0].reason}", alerts=results
        )
    if truncated := hook.truncated_alerts or 0:
        last = spool.last_truncation()
        records.append(Truncation(now, truncated, truncated + (last.total if last else 0)))
    spool.add(records)
    return IntakeReply(results, truncated)
