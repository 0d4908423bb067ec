"""The messages about alerts between the bridge and the gateway."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from cyberguard.protocol import Id, Message
from cyberguard.web.routes import MIB

MAX_INTAKE = 16 * MIB

Instant = Annotated[datetime, Meta(tz=True)]


class AlertState(StrEnum):
    FIRING = "firing"
    RESOLVED = "resolved"


class Occurrence(Message, kw_only=True):
    """One alert with one start time. Of two versions of it, the one with the later `received_at` counts."""

    incident_id: Id
    fingerprint: Id
    starts_at: Instant
    ends_at: Instant | None
    state: AlertState
    labels: dict[str, str]
    annotations: dict[str, str]
    received_at: Instant


class Delivery(Message):
    nonce: Id
    occurrences: list[Occurrence]


class Declined(Message):
    """The gateway refuses this occurrence permanently, so the bridge must not send it again."""

    incident_id: str
    error: str
    reason: str


class Acknowledgement(Message):
    """Every occurrence of the delivery with this nonce is on the gateway's disk, or declined."""

    nonce: str
    declined: list[Declined]
