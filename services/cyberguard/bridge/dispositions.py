"""Decides what a newly received alert means for its occurrence. Pure.

1. A repeat adds nothing, except that one which still fires is passed on now and then as a reminder.
2. A resolution that comes first is remembered, and the firing that it overtook does not undo it.
3. Any other firing after a resolution is the alert firing again.
4. A resolution without a start time belongs to the occurrence of its fingerprint that was firing then.
"""

from collections.abc import Iterable
from datetime import timedelta
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from cyberguard.alerts import AlertState, Occurrence
from cyberguard.bridge.spool import Received
from cyberguard.bridge.webhook import lacks_start
from cyberguard.errors import Conflict

_TICK = timedelta(microseconds=1)
_MAX_RECORDS_SEARCHED = 20


class Disposition(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    REOPENED = "reopened"
    DUPLICATE = "duplicate"
    REMEMBERED = "remembered"
    IGNORED = "ignored"
    REJECTED = "rejected"


class Decision(NamedTuple):
    disposition: Disposition
    record: Received | None


def pair(alert: Occurrence, history: Iterable[Received]) -> tuple[Received | None, Occurrence]:
    """Match a firing with a resolution that lacks its start time. Give the earlier record, and the alert.

    Both get the firing's incident ID. `history` has the records of its fingerprint, newest first.
    """
    for record in islice(history, _MAX_RECORDS_SEARCHED):
        other = record.occurrence
        if lacks_start(alert) and record.has_fired and other.starts_at < alert.starts_at:
            if other.ends_at not in (None, alert.ends_at):
                break  # that one had ended already, so this one's firing is still to come
            return record, replace(alert, incident_id=other.incident_id, starts_at=other.starts_at)
        if alert.state is AlertState.FIRING:
            if other.ends_at and not record.has_fired and alert.starts_at < other.ends_at:
                resolution = replace(other, incident_id=alert.incident_id, starts_at=alert.starts_at)
                return Received(resolution, False), alert
            break
    return None, alert


def decide(known: Received | None, alert: Occurrence, remind_after: timedelta) -> Decision:
    firing = alert.state is AlertState.FIRING
    if known is None:
        return Decision(Disposition.CREATED if firing else Disposition.REMEMBERED, Received(alert, firing))
    last = known.occurrence
    if alert.labels != last.labels:
        raise Conflict("labels_changed", "this fingerprint and start time belong to an alert with other labels")
    # The gateway orders by this time, so it must rise even if the clock has stepped back.
    alert = replace(alert, received_at=max(alert.received_at, last.received_at + _TICK))
    if firing and not known.has_fired:
        return Decision(Disposition.CREATED, Received(replace(last, received_at=alert.received_at), True))
    if firing and last.state is AlertState.RESOLVED:
        return Decision(Disposition.REOPENED, Received(alert, True))
    if (alert.state, alert.annotations) != (last.state, last.annotations):
        return Decision(Disposition.UPDATED, Received(alert, known.has_fired))
    is_reminder = firing and alert.received_at - last.received_at >= remind_after
    return Decision(Disposition.DUPLICATE, Received(alert, True) if is_reminder else None)
