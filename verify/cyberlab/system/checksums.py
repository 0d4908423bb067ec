"""`SHA256SUMS`, in the form that `sha256sum -c` accepts."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO

NAME = "SHA256SUMS"

_LINE = re.compile(r"([0-9a-f]{64}) [ *](.+)")


def of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def of_stream(stream: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while piece := stream.read(256 * 1024):
        digest.update(piece)
    return digest.hexdigest()


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return of_stream(file)


def of_folder(folder: Path) -> dict[str, str]:
    """By relative name, for every file but the list itself."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / NAME)
    return {path.relative_to(folder).as_posix(): of_file(path) for path in paths}


def listing(digests: Mapping[str, str]) -> bytes:
    return "".join(f"{digest}  {name}\n" for name, digest in sorted(digests.items())).encode()


def parse(data: bytes) -> dict[str, str]:
    listed: dict[str, str] = {}
    for number, line in enumerate(re.finditer(r".*\n|.+", data.decode(errors="replace")), start=1):
        if not (found := _LINE.fullmatch(line[0].removesuffix("\n"))):
            raise ValueError(f"line {number} of {NAME} is not a checksum and a name")
        if found[2] in listed:
            raise ValueError(f"{NAME} lists {found[2]} twice")
        listed[found[2]] = found[1]
    return listed
