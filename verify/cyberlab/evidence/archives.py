"""Reads an untrusted zip, tar or tar.gz. No member is ever written under its own name."""

import gzip
import io
import stat
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

from cyberlab.evidence.files import BUFFER, MAX_FILES, Files, stays_inside
from cyberlab.evidence.refusals import Malformed, OverLimit, PathEscapes, Violation

MAX_INFLATION = 200
FREE_INFLATION = 16 * 1024 * 1024
"""An archive that unpacks to no more than this may do so at any ratio."""
MAX_NAME = 4096
MAX_TAR_HEADER = 16 * 1024

_MAX_PAX_FIELDS = 64
_WHOLE = "the archive"
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, struct.error),
    *(EOFError, ValueError, IndexError, OverflowError, OSError, RuntimeError),
)


class Member(NamedTuple):
    name: str
    size: int
    is_folder: bool
    open: Callable[[], IO[bytes] | None] | None
    """Only a plain file has it."""


Reader = Callable[[Path], AbstractContextManager[list[Member]]]


def reader_for(path: Path) -> Reader | None:
    with path.open("rb") as file:
        start = file.read(tarfile.BLOCKSIZE)
    if start[257:262] == b"ustar":
        return _tar
    return {b"PK": _zip, b"\x1f\x8b": _tar_gz}.get(start[:2])


def files_among(members: list[Member], packed: int) -> tuple[Files, list[Violation]]:
    """A name that would unpack elsewhere, or over another, is a problem. The rest can still be checked."""
    _check_limits(len(members), sum(member.size for member in members), packed)
    files: dict[str, Member] = {}
    problems: list[Violation] = []
    for member in members:
        name = member.name.replace("\\", "/").removeprefix("./")  # Windows PowerShell packs with backslashes
        if member.is_folder and name in ("", "."):
            continue
        if len(name) > MAX_NAME or not stays_inside(name.removesuffix("/" * member.is_folder)):
            problems.append(PathEscapes(_WHOLE, member.name))
        elif not member.is_folder and files.setdefault(name, member) is not member:
            problems.append(Malformed(f"{_WHOLE} holds {name} twice"))
    in_order = sorted(files, key=lambda name: name.split("/"))
    for name, following in pairwise(in_order):
        if following.startswith(f"{name}/"):
            problems.append(Malformed(f"{_WHOLE} holds {name} as a file or link, and as a folder too"))
    plain = {name: member.open is not None for name, member in files.items()}
    return Files(plain, lambda name: _open(name, files[name])), problems


def _check_limits(count: int, unpacked: int, packed: int) -> None:
    if count > MAX_FILES:
        raise OverLimit(f"{_WHOLE} is over the limit of {MAX_FILES:,} files")
    if unpacked > max(FREE_INFLATION, MAX_INFLATION * packed):
        raise OverLimit(
            f"{_WHOLE} unpacks to over the limit of {MAX_INFLATION} times its size; "
            "if you trust it, unpack it and verify the folder"
        )


@contextmanager
def _zip(path: Path) -> Iterator[list[Member]]:
    with path.open("rb") as file:
        with _damage_in(_WHOLE):
            archive = zipfile.ZipFile(file)
        members = []
        for entry in archive.infolist():
            name = entry.orig_filename
            if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Malformed(f"{name} in the zip is encrypted or not packed with deflate; unpack it first")
            is_plain = stat.S_IFMT(entry.external_attr >> 16) in (0, stat.S_IFREG)
            opener = partial(archive.open, entry) if is_plain else None
            members.append(Member(name, entry.file_size, name.endswith(("/", "\\")), opener))
        yield members


@contextmanager
def _tar(path: Path) -> Iterator[list[Member]]:
    with path.open("rb") as file:
        yield _in_tar(file)


@contextmanager
def _tar_gz(path: Path) -> Iterator[list[Member]]:
    """gzip can only be read from its start, so the tar goes into a temporary file that has no name."""
    with gzip.open(path) as packed, tempfile.TemporaryFile() as tar:
        size, pieces = path.stat().st_size, _Stream(_WHOLE, packed)
        while piece := pieces.read(BUFFER):
            _check_limits(0, tar.tell() + len(piece), size)
            tar.write(piece)
        tar.seek(0)
        yield _in_tar(tar)


def _in_tar(file: IO[bytes]) -> list[Member]:
    members: list[Member] = []
    plain: dict[str, tarfile.TarInfo] = {}
    with _damage_in(_WHOLE):
        archive = tarfile.TarFile(fileobj=file, tarinfo=_BoundedHeader, encoding="utf-8")
        for entry in archive:
            _check_limits(len(members), 0, 0)
            if entry.size < 0 or len(entry.pax_headers) > _MAX_PAX_FIELDS:
                raise ValueError(f"the header of {entry.name} is invalid")
            content = plain.get(entry.linkname) if entry.islnk() else None  # a hard link names an earlier file
            if entry.isreg() and not entry.issparse():
                content = plain[entry.name] = entry
            opener = partial(archive.extractfile, content) if content else None
            members.append(Member(entry.name, content.size if content else 0, entry.isdir(), opener))
        # tarfile stops at a header that it cannot read, where tar itself skips ahead and unpacks more.
        file.seek(archive.offset)
        if any(piece.strip(b"\0") for piece in iter(partial(file.read, BUFFER), b"")):
            raise ValueError("more follows its last readable member")
    return members


class _BoundedHeader(tarfile.TarInfo):
    """tarfile reads an extended header into memory, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.size < 0 or (self.type in b"xXgLK" and self.size > MAX_TAR_HEADER):
            raise OverLimit(f"a header in {_WHOLE} is over the limit of {MAX_TAR_HEADER >> 10} KiB")
        return super()._proc_member(archive)  # type: ignore[misc]


def _open(name: str, member: Member) -> IO[bytes]:
    assert member.open
    with _damage_in(name):
        stream = member.open()
    assert stream
    return io.BufferedReader(_Stream(name, stream), BUFFER)


class _Stream(io.RawIOBase):
    """Unpacks a buffer's worth at a time, however much is asked for or its header promised."""

    def __init__(self, name: str, stream: IO[bytes] | gzip.GzipFile) -> None:
        self._name = name
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _damage_in(self._name):
            piece = self._stream.read(min(len(buffer), BUFFER))
        buffer[: len(piece)] = piece
        return len(piece)


@contextmanager
def _damage_in(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise Malformed(f"{name} is damaged or cut short: {error}") from None
