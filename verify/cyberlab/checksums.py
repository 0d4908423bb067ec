"""`SHA256SUMS`, in the form that `sha256sum -c` accepts."""

import hashlib
from pathlib import Path

NAME = "SHA256SUMS"


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_folder(folder: Path) -> dict[str, str]:
    """By relative name, for every file but the list itself."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / NAME)
    return {path.relative_to(folder).as_posix(): of_file(path) for path in paths}


def write(folder: Path) -> None:
    lines = (f"{digest}  {name}\n" for name, digest in of_folder(folder).items())
    (folder / NAME).write_bytes("".join(lines).encode())


def parse(data: bytes) -> dict[str, str]:
    listed: dict[str, str] = {}
    for number, line in enumerate(data.decode(errors="replace").removesuffix("\n").split("\n"), start=1):
        digest, _, name = line.partition("  ")
        if line and (len(digest) != 64 or not name or name in listed):
            raise ValueError(f"line {number} of {NAME} is not a checksum of a further file")
        if line:
            listed[name] = digest
    return listed
