"""Reads an untrusted zip, tar or tar.gz. No member is ever written under its own name.

A reader will open what another program unpacks, and not what was checked here. So an archive is refused where
programs are known to disagree on its members or their names.
"""

import gzip
import io
import stat
import struct
import tarfile
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import pairwise, takewhile
from operator import eq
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
_UNICODE_PATH = 0x7075
_LOCAL_HEADER = struct.Struct("<6xH10xI4xHH")
"""Of a zip member: its flags, its packed size, and the lengths of its name and of its extra fields."""
_HAS_SIZES_AFTER, _HAS_UTF8_NAME, _SIZE_IS_IN_EXTRA = 0x8, 0x800, 0xFFFFFFFF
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


class _Ambiguous(Malformed):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"in {_WHOLE}, {reason}, so programs would unpack it differently; unpack it and verify the folder"
        )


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
    problems += dict(_clashes(files)).values()
    plain = {name: member.open is not None for name, member in files.items()}
    return Files(plain, lambda name: _open(name, files[name])), problems


def _clashes(names: Iterable[str]) -> Iterator[tuple[str, Violation]]:
    """Yield each path that two members would share, with what is wrong."""

    def as_unpacked(name: str) -> list[str]:
        return [part.rstrip(". ") for part in unicodedata.normalize("NFD", name.upper()).lower().split("/")]

    for (folded, name), (other_folded, other) in pairwise(sorted((as_unpacked(name), name) for name in names)):
        shared = sum(takewhile(bool, map(eq, folded, other_folded)))
        one, another = ("/".join(each.split("/")[:shared]) for each in (name, other))
        if one != another:
            yield one, Malformed(f"{_WHOLE} holds {one} and {another}, which are one name on macOS or Windows")
        elif one == name:
            yield one, Malformed(f"{_WHOLE} holds {name} as a file or link, and as a folder too")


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
            _check_local_headers(archive, file)
        members = []
        for entry in archive.infolist():
            name = entry.orig_filename
            if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Malformed(f"{name} in the zip is encrypted or not packed with deflate; unpack it first")
            is_plain = stat.S_IFMT(entry.external_attr >> 16) in (0, stat.S_IFREG)
            opener = partial(archive.open, entry) if is_plain else None
            members.append(Member(name, entry.file_size, name.endswith(("/", "\\")), opener))
        yield members


def _check_local_headers(archive: zipfile.ZipFile, file: IO[bytes]) -> None:
    """zipfile goes by the directory at the end. Others go by each member's own header, or its Unicode path."""
    entries, end = sorted(archive.infolist(), key=lambda entry: entry.header_offset), 0
    for entry, start in zip(
        [*entries, None], [*(e.header_offset for e in entries), archive.start_dir], strict=True
    ):
        if not 0 <= start - end < _LOCAL_HEADER.size:
            raise _Ambiguous("the members are not those that its directory lists")
        if entry:
            file.seek(start)
            flags, size, name_length, extra_length = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
            name = file.read(name_length).decode("utf-8" if flags & _HAS_UTF8_NAME else "cp437")
            names = {name, *_unicode_paths(file.read(extra_length)), *_unicode_paths(entry.extra)}
            has_its_size = flags & _HAS_SIZES_AFTER or size in (entry.compress_size, _SIZE_IS_IN_EXTRA)
            if names != {entry.orig_filename} or not has_its_size:
                raise _Ambiguous(f"{entry.orig_filename} has two names or two sizes")
            end = file.tell() + entry.compress_size


def _unicode_paths(extra: bytes) -> Iterator[str]:
    start = 0
    while start + 4 <= len(extra):
        kind, length = struct.unpack_from("<HH", extra, start)
        if kind == _UNICODE_PATH and length > 5:  # a version and a checksum come first
            yield extra[start + 9 : start + 4 + length].decode()
        start += 4 + length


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
        archive = tarfile.TarFile(fileobj=file, tarinfo=_CheckedHeader, encoding="utf-8")
        for entry in archive:
            _check_limits(len(members), 0, 0)
            if entry.size < 0 or len(entry.pax_headers) > _MAX_PAX_FIELDS:
                raise ValueError(f"the header of {entry.name} is invalid")
            if entry.size and not entry.isreg():
                raise _Ambiguous(f"{entry.name} has contents but is not a file")
            if archive.pax_headers.keys() - {"comment"}:
                raise _Ambiguous("a global header holds more than a comment")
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


class _CheckedHeader(tarfile.TarInfo):
    """tarfile reads an extended header of any size into memory, and ranks rival names otherwise than tar."""

    has_extended_header = False

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.size < 0 or (self.type in b"xXgLK" and self.size > MAX_TAR_HEADER):
            raise OverLimit(f"a header in {_WHOLE} is over the limit of {MAX_TAR_HEADER >> 10} KiB")
        archive.fileobj.seek(self.offset)
        block = archive.fileobj.read(tarfile.BLOCKSIZE)
        if block[345] and block[257:263] != b"ustar\0":
            raise _Ambiguous(f"{self.name} has a path prefix in a format that has none")
        member = super()._proc_member(archive)  # type: ignore[misc]
        if self.type in b"xXL":
            if member.has_extended_header:
                raise _Ambiguous(f"{member.name} has two extended headers")
            member.has_extended_header = True
        return member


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
