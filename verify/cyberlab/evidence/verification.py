"""Decides whether to believe a bundle or an index. It takes bytes and a trust root, and does no I/O of its own.

A bundle is intact when:

1. it holds plain files only: those in `SHA256SUMS`, that list, and the attestation;
2. each file matches its checksum;
3. the manifest, the trace and the folder's name are of one run;
4. the services' evidence passes inspection, unless the manifest records that it did not when it was kept;
5. the attestation is over exactly this `SHA256SUMS`, and states the manifest's result.

An index is intact when it bears its invocation's name and all that it lists is there, unchanged.

Either is authenticated when a key of the trust root signed it. No key is ever taken from the evidence.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from cyberlab.evidence import attestation, documents, dsse, index, manifest
from cyberlab.evidence.files import Files, stays_inside
from cyberlab.evidence.formats.base import UnknownVersion
from cyberlab.evidence.inspection import inspect
from cyberlab.evidence.manifest import Manifest
from cyberlab.evidence.refusals import (
    EvidenceBroken,
    FileAdded,
    FileAltered,
    FileMissing,
    Malformed,
    NotAFile,
    NotAsSigned,
    OtherRun,
    PathEscapes,
    SignatureInvalid,
    SignerUntrusted,
    UnknownFormat,
)
from cyberlab.system import checksums

TRACE = "trace.json"

_TRACE_OPENING = re.compile(rb'\{"format_version":\d+,"bundle":"([\w-]+)","events":\[\n')


@dataclass(frozen=True)
class Trust:
    signers: Sequence[Ed25519PublicKey] = ()
    chain_keys: Callable[[str], Mapping[str, str] | None] = lambda bundle: None
    """By a bundle's name; `None` for a bundle that was made elsewhere."""
    insists: bool = False
    """Whether the signers were named for this evidence, so that any other is a violation and not a stranger."""


class Signer(NamedTuple):
    key_id: str
    trusted: bool


class Chain(NamedTuple):
    length: int
    keyed: bool
    """Whether its MACs were checked now, and not only at signing."""


class Intact(NamedTuple):
    manifest: Manifest
    files: int
    chains: dict[str, Chain]


def check_bundle(name: str, files: Files, trust: Trust) -> Intact:
    listed = _check_checksums(files)
    envelope = _attestation(files)
    statement = documents.decode(
        f"the statement in {attestation.NAME}", envelope.payload, attestation.Statement
    )
    try:
        described = manifest.decode(files.read(manifest.NAME))
    except UnknownFormat:
        _check_subject(statement.subject[0], files, listed)
        raise
    _check_one_run(name, described, files, statement.subject[0])
    try:
        chains = _check_evidence(described, files, trust.chain_keys(described.bundle) or {})
    except UnknownFormat:
        _check_subject(statement.subject[0], files, listed)
        raise
    _check_subject(statement.subject[0], files, listed)
    if statement.predicate != attestation.statement(described, dict(sorted(listed.items()))).predicate:
        raise Malformed(f"{attestation.NAME} states another result than {manifest.NAME}")
    return Intact(described, len(listed), chains)


def check_bundle_signer(files: Files, trust: Trust, *, made_here: bool) -> Signer:
    return _check_signer(attestation.NAME, _attestation(files), trust.signers, trust.insists or made_here)


def read_index(name: str, files: Files) -> index.Index:
    """Return what it says. `check_index` checks that, and `check_index_signer` who says it."""
    payload = _index_envelope(name, files).payload
    documents.check_version(name, payload, index.FORMAT_VERSION)
    listing = documents.decode(name, payload, index.Index)
    if index.name_of(listing.invocation) != name:
        raise OtherRun(name, listing.invocation, "the invocation in its name")
    return listing


def check_index(name: str, listing: index.Index, files: Files) -> None:
    for path in (*listing.bundles, *listing.files):
        if not stays_inside(path):
            raise PathEscapes(name, path)
    for bundle, digest in listing.bundles.items():
        if (sums := f"{bundle}/{checksums.NAME}") not in files.plain:
            raise FileMissing(f"the bundle {bundle}")
        if files.digest(sums) != digest:
            raise NotAsSigned(f"the bundle {bundle}", "changed")
    for path, digest in listing.files.items():
        if files.digest(path) != digest:
            raise NotAsSigned(path, "changed")


def check_index_signer(name: str, files: Files, trust: Trust) -> Signer:
    return _check_signer(name, _index_envelope(name, files), trust.signers, trust.insists)


def _attestation(files: Files) -> dsse.Envelope:
    return dsse.parse(attestation.NAME, files.read(attestation.NAME), attestation.PAYLOAD_TYPE)


def _index_envelope(name: str, files: Files) -> dsse.Envelope:
    return dsse.parse(name, files.read(name), index.PAYLOAD_TYPE)


def _check_signer(
    name: str, envelope: dsse.Envelope, signers: Sequence[Ed25519PublicKey], insists: bool
) -> Signer:
    if key := envelope.signer_among(signers):
        return Signer(dsse.key_id(key), trusted=True)
    claimed = envelope.signatures[0].keyid[:64] or "without an ID"
    if claimed in map(dsse.key_id, signers):
        raise SignatureInvalid(name)
    if signers and insists:
        raise SignerUntrusted(name, claimed)
    return Signer(claimed, trusted=False)


def _check_checksums(files: Files) -> dict[str, str]:
    for name, plain in sorted(files.plain.items()):
        if not plain:
            raise NotAFile(name)
    try:
        listed = checksums.parse(files.read(checksums.NAME))
    except ValueError as error:
        raise Malformed(str(error)) from None
    for name in listed:
        if not stays_inside(name):
            raise PathEscapes(checksums.NAME, name)
    if added := files.plain.keys() - listed.keys() - {checksums.NAME, attestation.NAME}:
        raise FileAdded(min(added))
    for name, digest in listed.items():
        if files.digest(name) != digest:
            raise FileAltered(name)
    return listed


def _check_one_run(folder: str, described: Manifest, files: Files, subject: attestation.Subject) -> None:
    if re.fullmatch(manifest.BUNDLE, folder) and folder != described.bundle:
        raise OtherRun(manifest.NAME, described.bundle, folder)
    if subject.annotations.bundle != described.bundle:
        raise OtherRun(attestation.NAME, subject.annotations.bundle, described.bundle)
    with files.open(TRACE) as trace:
        opening = _TRACE_OPENING.fullmatch(trace.readline(256))
    if not opening:
        raise Malformed(f"line 1 of {TRACE} is not the opening of a trace")
    if opening[1].decode() != described.bundle:
        raise OtherRun(TRACE, opening[1].decode(), described.bundle)


def _check_evidence(described: Manifest, files: Files, keys: Mapping[str, str]) -> dict[str, Chain]:
    found = inspect(described.evidence, described.labels, keys, files.open)
    for name, problem in found.broken.items():
        if not described.evidence[name].broken:
            raise EvidenceBroken(name, str(problem))
    for name, reason in found.unchecked.items():
        if isinstance(reason, UnknownVersion):
            raise UnknownFormat(name, reason.version)
        if not described.evidence[name].unchecked:
            raise EvidenceBroken(name, str(reason))
    return {
        name: Chain(length, described.evidence[name].key in keys)
        for name, length in found.lengths.items()
        if not described.evidence[name].broken
    }


def _check_subject(subject: attestation.Subject, files: Files, listed: Mapping[str, str]) -> None:
    signed = subject.annotations.files
    for name in sorted(signed.keys() | listed.keys()):
        if signed.get(name) != listed.get(name):
            raise NotAsSigned(
                name, "added" if name not in signed else "changed" if name in listed else "removed"
            )
    if (subject.name, subject.digest.sha256) != (checksums.NAME, files.digest(checksums.NAME)):
        raise NotAsSigned(checksums.NAME, "changed")
