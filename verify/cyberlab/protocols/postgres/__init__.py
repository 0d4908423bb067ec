"""PostgreSQL's protocol, version 3."""

from cyberlab.model.faults import Traits
from cyberlab.protocols.base import Protocol
from cyberlab.protocols.postgres.codec import PostgresCodec, respond

PROTOCOL = Protocol(
    "postgresql",
    PostgresCodec,
    Traits.SESSION | Traits.HAS_ERROR,
    respond,
    begins=rb"\0\0..(\0\x03\0.|\x04\xd2\x16[./0])",
    unrecorded="SHOW|SET|RESET|DEALLOCATE|DISCARD",
)
