"""Decides whether to believe a bundle or an index. It takes bytes and a trust root, and does no I/O of its own.

A bundle is intact when:

1. it holds plain files only: those in `SHA256SUMS`, that list, the attestation, and any clutter;
2. each file matches its checksum;
3. the manifest, the trace and the folder's name are of one run;
4. the services' evidence passes inspection, unless the manifest records that it did not when it was kept;
5. the attestation is over exactly this `SHA256SUMS`, and states the manifest's result.

An index is intact when it has its invocation's name and all that it lists is there, unchanged.
Whatever is not intact raises `NotIntact`, with every problem that can be found.

Either is authenticated when a key of the trust root signed it. No key is ever taken from the evidence.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from cyberlab.evidence import attestation, clutter, comparison, documents, dsse, index, manifest
from cyberlab.evidence.files import Files, stays_inside
from cyberlab.evidence.formats.base import UnknownVersion
from cyberlab.evidence.inspection import inspect
from cyberlab.evidence.manifest import Manifest
from cyberlab.evidence.refusals import (
    EvidenceBroken,
    FalseClutter,
    FileAdded,
    FileAltered,
    FileMissing,
    Malformed,
    NotAFile,
    NotAsSigned,
    NotIntact,
    OtherRun,
    PathEscapes,
    Renamed,
    SignatureInvalid,
    SignerUntrusted,
    UnknownFormat,
    Violation,
)
from cyberlab.system import checksums

TRACE = "trace.json"

_TRACE_OPENING = re.compile(rb'\{"format_version":\d+,"bundle":"([\w-]+)","events":\[\r?\n')
_EMPTY = checksums.of_bytes(b"")


@dataclass(frozen=True)
class Trust:
    signers: Sequence[Ed25519PublicKey] = ()
    chain_keys: Callable[[str], Mapping[str, str] | None] = lambda bundle: None
    """By a bundle's name; `None` for a bundle that was made elsewhere."""
    refuses_others: bool = False
    """Whether any other signer is refused. If not, it is only "not authenticated"."""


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


def check_bundle(folder: str, files: Files, trust: Trust) -> Intact:
    return _BundleCheck(files).run(folder, trust)


def check_bundle_signer(files: Files, trust: Trust, *, made_here: bool) -> Signer:
    return _check_signer(
        attestation.NAME, _attestation(files), trust.signers, trust.refuses_others or made_here
    )


def read_index(name: str, files: Files) -> index.Index:
    """Return what it says. `check_index` checks that, and `check_index_signer` who says it."""
    payload = _index_envelope(name, files).payload
    documents.check_version(name, payload, index.FORMAT_VERSION)
    listing = documents.decode(name, payload, index.Index)
    if index.name_of(listing.invocation) != name:
        raise OtherRun(name, listing.invocation, "the invocation in its name")
    return listing


def check_index(name: str, listing: index.Index, files: Files, find: Callable[[str], str | None]) -> None:
    """`find` takes a missing bundle's path, and says where that bundle is now."""
    bundles = {f"{bundle}/{checksums.NAME}": bundle for bundle in listing.bundles}
    digests = {path: listing.bundles[bundle] for path, bundle in bundles.items()} | listing.files
    problems: list[Violation] = [PathEscapes(name, path) for path in digests if not stays_inside(path)]
    found = comparison.compare(files, {path: digests[path] for path in digests if stays_inside(path)})
    named = {path: f"the bundle {bundles[path]}" if path in bundles else path for path in digests}
    problems += [NotAsSigned(named[path], "changed") for path in found.changed]
    for path in found.missing:
        now = find(bundles[path]) if path in bundles else None
        problems.append(Renamed(named[path], now) if now else FileMissing(named[path]))
    if problems := [*problems, *found.unreadable.values(), *found.conversions()]:
        raise NotIntact(problems)


def check_index_signer(name: str, files: Files, trust: Trust) -> Signer:
    return _check_signer(name, _index_envelope(name, files), trust.signers, trust.refuses_others)


def _attestation(files: Files) -> dsse.Envelope:
    return dsse.parse(attestation.NAME, files.read(attestation.NAME), attestation.PAYLOAD_TYPE)


def _index_envelope(name: str, files: Files) -> dsse.Envelope:
    return dsse.parse(name, files.read(name), index.PAYLOAD_TYPE)


def _check_signer(
    name: str, envelope: dsse.Envelope, signers: Sequence[Ed25519PublicKey], refuses_others: bool
) -> Signer:
    if key := envelope.signer_among(signers):
        return Signer(dsse.key_id(key), trusted=True)
    claimed = envelope.signatures[0].keyid[:64] or "without an ID"
    if claimed in map(dsse.key_id, signers):
        raise SignatureInvalid(name)
    if signers and refuses_others:
        raise SignerUntrusted(name, claimed)
    return Signer(claimed, trusted=False)


class _BundleCheck:
    """Goes on after a problem, with whatever can still be read."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._problems: list[Violation] = []
        self._unknown: UnknownFormat | None = None
        self._unusable: set[str] = set()
        """Files that are known to be missing, unreadable or converted. Their contents would only add noise."""

    def run(self, folder: str, trust: Trust) -> Intact:
        statement = described = listed = None
        with self._noting():
            payload, name = _attestation(self._files).payload, f"the statement in {attestation.NAME}"
            statement = documents.decode(name, payload, attestation.Statement)
        with self._noting():
            listed = self._listed()
        foreign = self._check_one_run(folder, statement)
        statement = None if attestation.NAME in foreign else statement
        self._check_files(listed, statement.subject[0] if statement else None)
        if TRACE not in self._unusable:
            with self._noting():
                self._bundle_in_trace()
        if manifest.NAME not in foreign | self._unusable:
            with self._noting():
                described = manifest.decode(self._files.read(manifest.NAME))
                if statement:
                    self._check_result(statement, described)
                chains = self._check_evidence(described, trust.chain_keys(described.bundle) or {})
        if self._problems:
            raise NotIntact(self._problems)
        if self._unknown:
            raise self._unknown
        assert described
        return Intact(described, len(listed or ()), chains)

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except Violation as violation:
            self._problems.append(violation)
        except UnknownFormat as unknown:
            self._unknown = unknown

    def _listed(self) -> dict[str, str]:
        try:
            return checksums.parse(self._files.read(checksums.NAME).replace(b"\r\n", b"\n"))
        except ValueError as error:
            raise Malformed(str(error)) from None

    def _bundle_in_trace(self) -> str:
        with self._files.open(TRACE) as trace:
            if not (opening := _TRACE_OPENING.fullmatch(trace.readline(256))):
                raise Malformed(f"line 1 of {TRACE} is not the opening of a trace")
        return opening[1].decode()

    def _check_one_run(self, folder: str, statement: attestation.Statement | None) -> set[str]:
        """Return the files that name another run than most do. One that cannot be read has no say."""
        runs = {attestation.NAME: statement.subject[0].annotations.bundle} if statement else {}
        with suppress(Violation, UnknownFormat):
            runs[manifest.NAME] = manifest.decode(self._files.read(manifest.NAME)).bundle
        with suppress(Violation):
            runs[TRACE] = self._bundle_in_trace()
        if not runs:
            return set()
        named = [folder] if re.fullmatch(manifest.BUNDLE, folder) else []
        ((run, _),) = Counter([*named, *runs.values()]).most_common(1)
        foreign = {name: its for name, its in runs.items() if its != run}
        self._problems += [OtherRun(name, its, run) for name, its in foreign.items()]
        self._problems += [Renamed(f"the bundle {run}", name) for name in named if name != run]
        return set(foreign)

    def _check_files(self, listed: Mapping[str, str] | None, subject: attestation.Subject | None) -> None:
        """The signed digests count. If there are none, those in `SHA256SUMS` still show what else is wrong."""
        self._problems += [NotAFile(name) for name, plain in sorted(self._files.plain.items()) if not plain]
        expected = subject.annotations.files if subject else listed
        if expected is None:
            return
        sums = expected if listed is None else listed
        self._problems += [
            PathEscapes(checksums.NAME, name) for name in {**sums, **expected} if not stays_inside(name)
        ]
        digests = {name: digest for name, digest in expected.items() if stays_inside(name)}
        if subject and checksums.NAME in self._files.plain:
            digests[checksums.NAME] = subject.digest.sha256
        found = comparison.compare(self._files, digests)
        for name in found.changed:
            is_listed = name == checksums.NAME or sums.get(name) != expected[name]
            self._problems.append(NotAsSigned(name, "changed") if is_listed else FileAltered(name))
        if subject and (subject.name != checksums.NAME or sums != expected):
            self._problems.append(NotAsSigned(checksums.NAME, "changed"))
        self._problems += found.unreadable.values()
        self._check_names(found.missing, digests, sums)
        self._problems += found.conversions()
        self._unusable = {*found.missing, *found.unreadable}.union(*found.converted.values())

    def _check_names(self, missing: Sequence[str], digests: Mapping[str, str], sums: Mapping[str, str]) -> None:
        """Say what became of the missing files, and which were added."""
        files, gone, added = self._files, set(missing), list[Violation]()
        by_digest = {digests[name]: name for name in missing if digests[name] != _EMPTY}
        for name in sorted(files.plain.keys() - digests.keys() - {checksums.NAME, attestation.NAME}):
            with self._noting():
                if name in sums:
                    added.append(NotAsSigned(name, "added"))
                elif not files.plain[name] or clutter.is_clutter(name, files):
                    continue
                elif by_digest and (earlier := by_digest.pop(files.digest(name), None)):
                    self._problems.append(Renamed(earlier, name))
                    gone.remove(earlier)
                else:
                    added.append(FalseClutter(name) if clutter.has_its_name(name) else FileAdded(name))
        for together in comparison.left_out(gone.intersection(sums), digests):
            self._problems.append(together)
            gone.difference_update(together.names)
        for name in sorted(gone):
            self._problems.append(FileMissing(name) if name in sums else NotAsSigned(name, "removed"))
        self._problems += added

    def _check_result(self, statement: attestation.Statement, described: Manifest) -> None:
        signed = dict(sorted(statement.subject[0].annotations.files.items()))
        if statement.predicate != attestation.statement(described, signed).predicate:
            self._problems.append(Malformed(f"{attestation.NAME} states another result than {manifest.NAME}"))

    def _check_evidence(self, described: Manifest, keys: Mapping[str, str]) -> dict[str, Chain]:
        """The files are checked against each other, so all of them are needed."""
        kept = described.evidence
        if not self._unusable.isdisjoint(kept):
            return {}
        found = inspect(kept, described.labels, keys, self._files.open)
        for name, problem in found.broken.items():
            if not kept[name].broken:
                self._problems.append(EvidenceBroken(name, str(problem)))
        for name, reason in found.unchecked.items():
            if isinstance(reason, UnknownVersion):
                self._unknown = UnknownFormat(name, reason.version)
            elif not kept[name].unchecked:
                self._problems.append(EvidenceBroken(name, str(reason)))
        return {
            name: Chain(length, kept[name].key in keys)
            for name, length in found.lengths.items()
            if not kept[name].broken
        }
