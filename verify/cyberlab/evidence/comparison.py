"""Compares files with their digests, and names the ordinary accident where one explains a difference."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from cyberlab.evidence.files import Files
from cyberlab.evidence.refusals import FilesLeftOut, LineEndsChanged, Violation

_LINE_ENDS = {"CRLF": b"\n", "LF": b"\r\n"}
"""By what a file has now, what it had before."""
_OFTEN_LEFT_OUT: Mapping[str, Callable[[str], bool]] = {
    "every log is missing, as when a .gitignore has `*.log` or `logs` (use `git add --force`)": (
        lambda name: name.startswith("logs/")
    ),
    "every hidden file is missing, as when CI uploads without them (set `include-hidden-files`)": (
        lambda name: "/." in f"/{name}"
    ),
}


@dataclass
class Comparison:
    changed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    converted: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The files that differ in their line ends alone, by the ends that they have now."""
    unreadable: dict[str, Violation] = field(default_factory=dict)

    def conversions(self) -> Iterator[Violation]:
        return (LineEndsChanged(ends, names) for ends, names in self.converted.items())


def compare(files: Files, digests: Mapping[str, str]) -> Comparison:
    found = Comparison()
    for name, digest in sorted(digests.items()):
        try:
            if name not in files.plain:
                found.missing.append(name)
            elif files.digest(name) != digest:
                ends = _converted_to(files, name, digest)
                (found.converted[ends] if ends else found.changed).append(name)
        except Violation as violation:
            found.unreadable[name] = violation
    return found


def left_out(missing: Collection[str], expected: Collection[str]) -> Iterator[FilesLeftOut]:
    """A tool leaves out every file of a kind. If some of that kind are still there, no tool is blamed."""
    for cause, is_of_kind in _OFTEN_LEFT_OUT.items():
        if (names := sorted(filter(is_of_kind, expected))) and set(names).issubset(missing):
            yield FilesLeftOut(cause, names)


def _converted_to(files: Files, name: str, digest: str) -> str | None:
    earlier = {ends: hashlib.sha256() for ends in _LINE_ENDS}
    with files.open(name) as file:
        held = b""
        while piece := file.read(256 * 1024):
            piece, held = (held + piece).removesuffix(b"\r"), b"\r" * piece.endswith(b"\r")
            for ends, before in _LINE_ENDS.items():
                earlier[ends].update(piece.replace(b"\r\n", b"\n").replace(b"\n", before))
    for each in earlier.values():
        each.update(held)
    return next((ends for ends, each in earlier.items() if each.hexdigest() == digest), None)
