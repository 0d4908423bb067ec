"""PostgreSQL's protocol, version 3."""

from cyberlab.protocols.base import Protocol
from cyberlab.protocols.postgres.codec import PostgresCodec, respond

PROTOCOL = Protocol(
    "postgresql", PostgresCodec, respond=respond, begins=rb"\0\0..(\0\x03\0.|\x04\xd2\x16[./0])"
)
