"""DSSE envelopes under Ed25519. Pure.

A signature covers the payload's exact bytes and its type. `keyid` is a hint for messages, and decides nothing.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Meta, Struct

from cyberlab.evidence import documents
from cyberlab.evidence.refusals import Malformed
from cyberlab.system import checksums


class Signature(Struct):
    sig: bytes
    keyid: str = ""


class Envelope(Struct, rename="camel"):
    payload_type: str
    payload: bytes
    signatures: Annotated[list[Signature], Meta(min_length=1, max_length=8)]

    @property
    def signed_bytes(self) -> bytes:
        kind = self.payload_type.encode()
        return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(self.payload), self.payload)

    def signer_among(self, keys: Iterable[Ed25519PublicKey]) -> Ed25519PublicKey | None:
        message = self.signed_bytes
        for key in keys:
            for signature in self.signatures:
                with suppress(InvalidSignature):
                    key.verify(signature.sig, message)
                    return key
        return None


def key_id(key: Ed25519PublicKey) -> str:
    return checksums.of_bytes(key.public_bytes_raw())[:16]


def sign(payload_type: str, payload: bytes, key: Ed25519PrivateKey) -> bytes:
    envelope = Envelope(payload_type, payload, [])
    envelope.signatures.append(Signature(key.sign(envelope.signed_bytes), key_id(key.public_key())))
    return documents.pretty(envelope)


def parse(name: str, data: bytes, payload_type: str) -> Envelope:
    envelope = documents.decode(name, data, Envelope)
    if envelope.payload_type != payload_type:
        raise Malformed(f"{name} holds {envelope.payload_type[:80]}, not {payload_type}")
    return envelope
