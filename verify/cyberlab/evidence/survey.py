"""Finds the bundles and indexes in a folder or zip, however deep, and has each of them verified."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple, TypeVar

import msgspec

from cyberlab.evidence import attestation, documents, index, manifest, verification
from cyberlab.evidence.files import Files
from cyberlab.evidence.refusals import IndexMissing, NotIndexed, UnknownFormat, Violation
from cyberlab.evidence.verification import Intact, Signer, Trust
from cyberlab.system import checksums

T = TypeVar("T")
Refusal = Violation | UnknownFormat

_SUMMARY = re.compile(r"(?:^|/)EXPLORE-[0-9a-f-]{36}\.(?:json|html)$")
_IN_BUNDLE = re.compile(rf"(?:^|/)(\.?){manifest.BUNDLE}/")


class BundleFinding(NamedTuple):
    path: str
    integrity: Intact | Refusal
    signer: Signer | Refusal
    indexed: str | Refusal | None
    """The index that vouches for it; `None` when it is checked alone."""


class IndexFinding(NamedTuple):
    path: str
    integrity: index.Index | Refusal
    signer: Signer | Refusal


class _Origin(msgspec.Struct):
    invocation: str


@dataclass
class Survey:
    files: Files
    name: str
    """Of the folder that holds it all."""
    bundles: dict[str, dict[str, bool]] = field(default_factory=lambda: defaultdict(dict))
    indexes: list[str] = field(default_factory=list)
    summaries: list[str] = field(default_factory=list)
    """Of explorations. Only an index vouches for them."""
    drafts: set[str] = field(default_factory=set)
    """What a runner was writing when it was killed, or still is."""
    alone: bool = False

    def __post_init__(self) -> None:
        self._listing = cache(lambda path: _attempt(partial(verification.read_index, *self._beside(path))))
        self._folder = cache(self._under)
        self._listed_in = cache(self._bundles_of)
        marks = self.files.plain.keys() & {checksums.NAME, attestation.NAME, manifest.NAME}
        if re.fullmatch(manifest.BUNDLE, self.name) or attestation.NAME in marks or len(marks) == 2:
            self.bundles[""], self.alone = dict(self.files.plain), True
            return
        for path, plain in sorted(self.files.plain.items()):
            if not (inside := _IN_BUNDLE.search(path)):
                self.indexes += [path] if index.NAMED.fullmatch(posixpath.basename(path)) else []
                self.summaries += [path] if _SUMMARY.search(path) else []
            elif inside[1]:
                self.drafts.add(path[: inside.end() - 1])
            else:
                self.bundles[path[: inside.end() - 1]][path[inside.end() :]] = plain

    def accept_lone_bundle(self) -> None:
        """A zip of one bundle's folder, and of nothing else, stands for that bundle."""
        if [len(names) for path, names in self.bundles.items() if "/" not in path] == [len(self.files.plain)]:
            self.alone = True

    def keep_latest(self) -> None:
        """A bundle counts too, so that removing the newest index does not bring an older invocation back."""
        if self.alone:
            return
        of_indexes = {path: index.NAMED.sub(r"\1", posixpath.basename(path)) for path in self.indexes}
        of_bundles = {path: self._invocation_of(path) for path in self.bundles}
        latest = max(filter(None, [*of_indexes.values(), *of_bundles.values()]), default=None)
        self.indexes = [path for path in self.indexes if of_indexes[path] == latest]
        listed = {bundle for path in self.indexes for bundle in self._listed_in(path)}
        self.bundles = {
            path: names for path, names in self.bundles.items() if path in listed or of_bundles[path] == latest
        }
        self.drafts, self.summaries = set(), []

    def findings(self, trust: Trust) -> Iterator[BundleFinding | IndexFinding]:
        for path in self.bundles:
            yield self._bundle_finding(path, trust)
        for path in self.indexes:
            signer = _attempt(partial(verification.check_index_signer, *self._beside(path), trust))
            yield IndexFinding(path, _attempt(partial(self._check_index, path)), signer)

    def strays(self) -> list[str]:
        """Summaries that no index lists: each was added, or its index was removed."""
        listings = {path: self._listing(path) for path in self.indexes}
        if any(isinstance(listing, Refusal) for listing in listings.values()):
            return []
        listed = {
            posixpath.join(posixpath.dirname(path), name)
            for path, listing in listings.items()
            if isinstance(listing, index.Index)
            for name in listing.files
        }
        return [path for path in self.summaries if path not in listed]

    def _bundle_finding(self, path: str, trust: Trust) -> BundleFinding:
        name, files = posixpath.basename(path) or self.name, self._bundle(path)
        integrity = _attempt(lambda: verification.check_bundle(name, files, trust))
        described = integrity.manifest if isinstance(integrity, Intact) else None
        made_here = described is not None and trust.chain_keys(described.bundle) is not None
        signer = _attempt(lambda: verification.check_bundle_signer(files, trust, made_here=made_here))
        if self.alone or described is None:
            return BundleFinding(path, integrity, signer, None)
        return BundleFinding(
            path, integrity, signer, _attempt(lambda: self._index_of(path, described.invocation))
        )

    def _check_index(self, path: str) -> index.Index:
        if isinstance(listing := self._listing(path), Refusal):
            raise listing
        name, files = self._beside(path)
        verification.check_index(name, listing, files)
        return listing

    def _index_of(self, bundle: str, invocation: str) -> str:
        name, folder = index.name_of(invocation), posixpath.dirname(bundle)
        while (path := posixpath.join(folder, name)) not in self.files.plain:
            if not folder:
                raise IndexMissing(name)
            folder = posixpath.dirname(folder)
        listing = self._listing(path)
        # A runner can be killed between finishing a bundle and listing it.
        if isinstance(listing, index.Index) and listing.finished_at and bundle not in self._listed_in(path):
            raise NotIndexed(posixpath.basename(bundle), name)
        return name

    def _bundles_of(self, path: str) -> set[str]:
        if isinstance(listing := self._listing(path), Refusal):
            return set()
        return {posixpath.join(posixpath.dirname(path), bundle) for bundle in listing.bundles}

    def _invocation_of(self, bundle: str) -> str | None:
        origin = _attempt(lambda: documents.decode(bundle, self._bundle(bundle).read(manifest.NAME), _Origin))
        return origin.invocation if isinstance(origin, _Origin) else None

    def _bundle(self, path: str) -> Files:
        return Files(self.bundles[path], lambda name: self.files.opener(posixpath.join(path, name)))

    def _beside(self, path: str) -> tuple[str, Files]:
        folder, name = posixpath.split(path)
        return name, self._folder(f"{folder}/" if folder else "")

    def _under(self, prefix: str) -> Files:
        plain = {
            path.removeprefix(prefix): p for path, p in self.files.plain.items() if path.startswith(prefix)
        }
        return Files(plain, lambda name: self.files.opener(prefix + name))


def _attempt(check: Callable[[], T]) -> T | Refusal:
    try:
        return check()
    except (Violation, UnknownFormat) as refusal:
        return refusal
