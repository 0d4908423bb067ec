"""Evidence as verification sees it: names and bytes, wherever they are stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO

from cyberlab.evidence.formats.base import MAX_DOCUMENT
from cyberlab.evidence.refusals import FileMissing, NotAFile, OverLimit
from cyberlab.system import checksums

MAX_FILES = 500_000
BUFFER = 256 * 1024


@dataclass(frozen=True)
class Files:
    plain: Mapping[str, bool]
    """Every name but the folders', and whether it is a plain file."""
    opener: Callable[[str], IO[bytes]]

    def open(self, name: str) -> IO[bytes]:
        if name not in self.plain:
            raise FileMissing(name)
        if not self.plain[name]:
            raise NotAFile(name)
        return self.opener(name)

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            if len(data := file.read(MAX_DOCUMENT + 1)) > MAX_DOCUMENT:
                raise OverLimit(f"{name} is over the limit of {MAX_DOCUMENT >> 20} MiB")
        return data

    def digest(self, name: str) -> str:
        with self.open(name) as file:
            return checksums.of_stream(file)


def stays_inside(name: str) -> bool:
    """Whether every system would take the name for the same place below its folder."""
    if name[1:2] == ":" or "\\" in name or "\0" in name:
        return False
    return {"", ".", ".."}.isdisjoint(name.split("/"))
