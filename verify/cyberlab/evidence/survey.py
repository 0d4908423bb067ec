"""Finds the bundles and indexes in a folder or archive, however deep, and has each of them verified."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple, TypeVar

import msgspec

from cyberlab.evidence import attestation, clutter, documents, index, manifest, verification
from cyberlab.evidence.files import Files
from cyberlab.evidence.refusals import IndexMissing, NotIndexed, UnknownFormat, Violation
from cyberlab.evidence.verification import Intact, Signer, Trust
from cyberlab.system import checksums

T = TypeVar("T")
Refusal = Violation | UnknownFormat

_SUMMARY = re.compile(r"(?:^|/)EXPLORE-[0-9a-f-]{36}\.(?:json|html)$")
_BUNDLE_OR_DRAFT = re.compile(rf"\.?{manifest.BUNDLE}")
_MARKS = (attestation.NAME, checksums.NAME, manifest.NAME)


class BundleFinding(NamedTuple):
    path: str
    integrity: Intact | Refusal
    signer: Signer | Refusal
    indexed: str | Refusal | None
    """The index that lists it; `None` when it is checked alone."""


class IndexFinding(NamedTuple):
    path: str
    integrity: index.Index | Refusal
    signer: Signer | Refusal


class Unlisted(NamedTuple):
    """Files outside the bundles that no index lists."""

    summaries: list[str]
    """Each was added, or the index of its exploration was removed."""
    false_clutter: list[str]
    unsigned: list[str]
    """The rest, such as a proof's report. They do not claim to be signed."""


class _Origin(msgspec.Struct):
    invocation: str | None = None
    bundle: str | None = None


@dataclass
class Survey:
    files: Files
    name: str
    """The name of the folder or archive."""
    bundles: dict[str, dict[str, bool]] = field(default_factory=lambda: defaultdict(dict))
    indexes: list[str] = field(default_factory=list)
    drafts: set[str] = field(default_factory=set)
    """What a runner was writing when it was killed, or still is."""
    clutter: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    """Files outside the bundles, which only an index can sign."""
    alone: bool = False

    def __post_init__(self) -> None:
        self._listing = cache(lambda path: _attempt(partial(verification.read_index, *self._beside(path))))
        self._folder = cache(self._under)
        self._listed_in = cache(self._bundles_of)
        self._bundle_around = cache(self._outermost_bundle)
        self._places = cache(lambda: {self._origin(path).bundle: path for path in self.bundles})
        marks = self.files.plain.keys() & _MARKS
        self.alone = bool(
            re.fullmatch(manifest.BUNDLE, self.name) or attestation.NAME in marks or len(marks) == 2
        )
        if self.alone:
            self.bundles[""] = dict(self.files.plain)
        for path in sorted(self.files.plain):
            if is_clutter := clutter.is_clutter(path, self.files):
                self.clutter.append(path)
            if not self.alone:
                self._sort(path, is_clutter)

    def accept_lone_bundle(self) -> None:
        """An archive of one bundle's folder, and of nothing else, stands for that bundle."""
        self.alone |= len(self.bundles) == 1 and not (self.indexes or self.others or self.drafts)

    def keep_latest(self) -> None:
        """A bundle counts too, so that removing the newest index does not bring an older invocation back."""
        if self.alone:
            return
        of_indexes = {path: index.NAMED.sub(r"\1", posixpath.basename(path)) for path in self.indexes}
        of_bundles = {path: self._origin(path).invocation for path in self.bundles}
        latest = max(filter(None, [*of_indexes.values(), *of_bundles.values()]), default=None)
        self.indexes = [path for path in self.indexes if of_indexes[path] == latest]
        listed = {bundle for path in self.indexes for bundle in self._listed_in(path)}
        self.bundles = {
            path: names for path, names in self.bundles.items() if path in listed or of_bundles[path] == latest
        }
        self.drafts, self.others = set(), []

    def findings(self, trust: Trust) -> Iterator[BundleFinding | IndexFinding]:
        for path in self.bundles:
            yield self._bundle_finding(path, trust)
        for path in self.indexes:
            signer = _attempt(partial(verification.check_index_signer, *self._beside(path), trust))
            yield IndexFinding(path, _attempt(partial(self._check_index, path)), signer)

    def unlisted(self) -> Unlisted:
        """If an index cannot be read, it is not known what it lists."""
        listings = {path: self._listing(path) for path in self.indexes}
        listed = {
            posixpath.join(posixpath.dirname(path), name)
            for path, listing in listings.items()
            if isinstance(listing, index.Index)
            for name in listing.files
        }
        is_known = not any(isinstance(listing, Refusal) for listing in listings.values())
        found = Unlisted([], [], [])
        for path in self.others:
            if path not in listed and clutter.has_its_name(path):
                found.false_clutter.append(path)
            elif path not in listed and is_known:
                (found.summaries if _SUMMARY.search(path) else found.unsigned).append(path)
        return found

    def _sort(self, path: str, is_clutter: bool) -> None:
        folder, name = posixpath.split(path)
        if not (bundle := self._bundle_around(folder)):
            if not is_clutter:
                is_index = index.NAMED.fullmatch(name) and not clutter.has_its_name(path)
                (self.indexes if is_index else self.others).append(path)
        elif re.fullmatch(rf"\.{manifest.BUNDLE}", posixpath.basename(bundle)):
            self.drafts.add(bundle)
        else:
            self.bundles[bundle][path[len(bundle) + 1 :]] = self.files.plain[path]

    def _outermost_bundle(self, folder: str) -> str | None:
        """A bundle is known by its name or, if it was renamed, by its files."""
        path = ""
        for name in folder.split("/") if folder else ():
            if name == "__MACOSX":
                break
            path = posixpath.join(path, name)
            if _BUNDLE_OR_DRAFT.fullmatch(name):
                return path
            attested, *more = (f"{path}/{mark}" in self.files.plain for mark in _MARKS)
            if attested and any(more):
                return path
        return None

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
        verification.check_index(name, listing, files, partial(self._moved_to, posixpath.dirname(path)))
        return listing

    def _moved_to(self, folder: str, bundle: str) -> str | None:
        if posixpath.join(folder, bundle) in self.bundles:
            return None
        return self._places().get(posixpath.basename(bundle))

    def _index_of(self, bundle: str, invocation: str) -> str:
        name, folder = index.name_of(invocation), posixpath.dirname(bundle)
        while (path := posixpath.join(folder, name)) not in self.files.plain:
            if not folder:
                raise IndexMissing(name)
            folder = posixpath.dirname(folder)
        listing = self._listing(path)
        # A runner can be killed between finishing a bundle and listing it.
        if not isinstance(listing, index.Index) or not listing.finished_at or bundle in self._listed_in(path):
            return name
        if self._bundle(bundle).digest(checksums.NAME) not in listing.bundles.values():  # else it is a copy
            raise NotIndexed(posixpath.basename(bundle), name)
        return name

    def _bundles_of(self, path: str) -> set[str]:
        if isinstance(listing := self._listing(path), Refusal):
            return set()
        return {posixpath.join(posixpath.dirname(path), bundle) for bundle in listing.bundles}

    def _origin(self, bundle: str) -> _Origin:
        origin = _attempt(lambda: documents.decode(bundle, self._bundle(bundle).read(manifest.NAME), _Origin))
        return origin if isinstance(origin, _Origin) else _Origin()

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
