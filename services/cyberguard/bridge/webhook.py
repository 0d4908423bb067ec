"""Reads the webhooks of Alertmanager and Grafana. Both add keys without notice, so unknown ones pass."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Raw, Struct, field

from cyberguard import chain
from cyberguard.alerts import AlertState, Instant, Occurrence
from cyberguard.errors import Invalid, TooLarge
from cyberguard.protocol import Id
from cyberguard.web.decoding import decode

MAX_ALERT = 256 * 1024
MAX_ALERTS = 100_000

_OUTAGE_NAMES = ("DatasourceNoData", "DatasourceError")
_OUTAGE_REASONS = ("NoData", "Error")


class Webhook(Struct, rename="camel"):
    alerts: Annotated[list[Raw], Meta(min_length=1, max_length=MAX_ALERTS)]
    """Each alert is decoded by itself, so that a bad one does not reject the others."""
    truncated_alerts: Annotated[int, Meta(ge=0, le=2**32)] | None = None


class _Alert(Struct, rename="camel"):
    status: AlertState
    fingerprint: Id
    starts_at: Instant
    labels: Annotated[dict[str, str], Meta(min_length=1)]
    annotations: dict[str, str] | None = field(default_factory=dict)
    ends_at: Instant | None = None


def occurrence_in(raw: Raw, now: datetime) -> Occurrence:
    if len(raw) > MAX_ALERT:
        raise TooLarge("alert_too_large", f"the alert is over the limit of {MAX_ALERT // 1024} KiB")
    alert = decode(bytes(raw), _Alert)
    if (starts_at := _utc(alert.starts_at)) is None:
        raise Invalid("invalid_body", "`startsAt` is not a time at which an alert can have started")
    return Occurrence(
        incident_id=f"INC-{chain.digest([alert.fingerprint, starts_at.isoformat()])[:24]}",
        fingerprint=alert.fingerprint,
        starts_at=starts_at,
        ends_at=_utc(alert.ends_at) if alert.status is AlertState.RESOLVED else None,
        state=alert.status,
        labels=alert.labels,
        annotations=alert.annotations or {},
        received_at=now,
    )


def lacks_start(occurrence: Occurrence) -> bool:
    """Grafana 12 overwrites a resolved alert's start time with its end time."""
    return occurrence.starts_at == occurrence.ends_at


def is_monitoring_outage(occurrence: Occurrence) -> bool:
    """Whether Grafana fired the alert, under a rule's labels, because it could not evaluate that rule."""
    reasons = occurrence.annotations.get("grafana_state_reason", "").split(", ")
    return occurrence.labels.get("alertname") in _OUTAGE_NAMES or (
        occurrence.state is AlertState.FIRING and any(reason in _OUTAGE_REASONS for reason in reasons)
    )


def _utc(time: datetime | None) -> datetime | None:
    """Go writes a time that is not set as the year 1."""
    return time.astimezone(UTC) if time and 1 < time.year < 9999 else None
