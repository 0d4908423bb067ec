"""Tar archives, which is how files go to the engine and come back."""

import io
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from cyberlab.lab.images import seal
from cyberlab.model.errors import CouldNotRun

Files = Mapping[str, Path | bytes]
"""By name in the archive. A path may be a folder, which stands for itself alone."""


def mode_of(path: Path) -> int:
    """Whatever the owner and umask here, the lab's user can use the file and cannot change it."""
    if not path.stat().st_mode & 0o100:
        return 0o644
    return seal.SEALED if path.is_file() and seal.is_program(path) else 0o755


@contextmanager
def packed(files: Files) -> Iterator[IO[bytes]]:
    parents = {str(parent) for name in files for parent in PurePosixPath(name).parents[:-1]}
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for name in sorted(parents | files.keys()):
                try:
                    _add(archive, tarfile.TarInfo(name), files.get(name))
                except OSError as error:
                    raise CouldNotRun(f"cannot copy {error.filename or name}: {error.strerror}") from None
        file.seek(0)
        yield file


def unpack(chunks: Iterable[bytes], destination: Path) -> None:
    """Unpack the archive's one folder. The lab is not trusted, so links and paths outside it are refused."""
    with tempfile.TemporaryFile() as file:
        file.writelines(chunks)
        file.seek(0)
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for member in archive:
                parts = PurePosixPath(member.name).parts
                if member.name.startswith("/") or ".." in parts or not (member.isdir() or member.isfile()):
                    raise CouldNotRun(
                        f"the lab left {member.name!r}, which is not a plain file of its evidence"
                    )
                path = destination.joinpath(*parts[1:])
                if content := archive.extractfile(member):
                    with path.open("wb") as copy:
                        shutil.copyfileobj(content, copy)
                else:
                    path.mkdir(exist_ok=True)


def _add(archive: tarfile.TarFile, entry: tarfile.TarInfo, content: Path | bytes | None) -> None:
    if isinstance(content, bytes):
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    elif content is None or content.is_dir():
        entry.type, entry.mode = tarfile.DIRTYPE, 0o755
        archive.addfile(entry)
    else:
        status = content.stat()
        entry.size, entry.mtime, entry.mode = status.st_size, int(status.st_mtime), mode_of(content)
        entry.gid = seal.READERS
        with content.open("rb") as file:
            archive.addfile(entry, file)
