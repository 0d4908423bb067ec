"""Reads evidence from a folder or, in place, from a zip. No link is followed and nothing is unpacked."""

import io
import os
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from cyberlab.evidence.files import Files, stays_inside
from cyberlab.evidence.refusals import Malformed, OverLimit, PathEscapes
from cyberlab.model.errors import BadUsage, CouldNotRun

MAX_FILES = 500_000
MAX_INFLATION = 200
FREE_INFLATION = 16 * 1024 * 1024
"""A zip that unpacks to no more than this may do so at any ratio."""

_BUFFER = 256 * 1024
_ZIP_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    ValueError,
    OverflowError,
    OSError,
    RuntimeError,
)


@contextmanager
def opened(path: Path) -> Iterator[Files]:
    try:
        if path.is_dir():
            yield Files(_walk(path), lambda name: (path / name).open("rb", _BUFFER))
            return
        if not path.is_file():
            raise BadUsage(f"{path} is neither a folder nor a zip")
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise BadUsage(
                    f"{path} is neither a folder nor a zip; give a bundle's folder, not a file in it"
                )
            with _damage_in("the zip"):
                archive = zipfile.ZipFile(file)
            members = _members(archive, path.stat().st_size)
            plain = {name: _is_plain(member) for name, member in members.items()}
            yield Files(plain, lambda name: _open_member(archive, members[name]))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CouldNotRun(f"cannot read {error.filename or path}: {error.strerror}") from None


def _walk(root: Path) -> dict[str, bool]:
    plain: dict[str, bool] = {}
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        with os.scandir(root / folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    plain[folder + entry.name] = entry.is_file(follow_symlinks=False)
                elif entry.name != "lost+found" or os.access(entry, os.R_OK):  # a volume's, and root's alone
                    waiting.append(f"{folder}{entry.name}/")
        if len(plain) > MAX_FILES:
            raise BadUsage(f"{root} is over the limit of {MAX_FILES:,} files; verify a folder inside it")
    return plain


def _members(archive: zipfile.ZipFile, size: int) -> dict[str, zipfile.ZipInfo]:
    listed = archive.infolist()
    if len(listed) > MAX_FILES:
        raise OverLimit(f"the zip is over the limit of {MAX_FILES:,} files")
    if (total := sum(member.file_size for member in listed)) > max(FREE_INFLATION, MAX_INFLATION * size):
        raise OverLimit(
            f"the zip would unpack to {total >> 20:,} MiB, over the limit of {MAX_INFLATION} times its size; "
            "if you trust it, unpack it and verify the folder"
        )
    members = {}
    for member in listed:
        name = member.orig_filename.removeprefix("./")
        if name and not stays_inside(name.removesuffix("/")):
            raise PathEscapes("the zip", member.orig_filename)
        if name in members:
            raise Malformed(f"the zip holds {name} twice")
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Malformed(f"{name} in the zip is encrypted, or packed otherwise than with deflate")
        if name and not name.endswith("/") and not name.startswith("__MACOSX/"):
            members[name] = member
    return members


def _is_plain(member: zipfile.ZipInfo) -> bool:
    return stat.S_IFMT(member.external_attr >> 16) in (0, stat.S_IFREG)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    with _damage_in(member.filename):
        return io.BufferedReader(_Member(member.filename, archive.open(member)), _BUFFER)


class _Member(io.RawIOBase):
    """Unpacks a buffer's worth at a time, however much is asked for or its header promised."""

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        self._name = name
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _damage_in(self._name):
            piece = self._stream.read(min(len(buffer), _BUFFER))
        buffer[: len(piece)] = piece
        return len(piece)


@contextmanager
def _damage_in(name: str) -> Iterator[None]:
    try:
        yield
    except _ZIP_DAMAGE as error:
        raise Malformed(f"{name} is damaged or cut short: {error}") from None
