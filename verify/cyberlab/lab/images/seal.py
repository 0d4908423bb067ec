"""The last step of every image: no file is setuid, and every process hides its memory and environment.

The kernel closes those of a process whose user cannot read its program, or the loader that the program names.
That keeps one service's secrets from the others, which run as the same user. So loaders and static programs
are made execute-only. The rest stay readable, which PostgreSQL insists on.

An image runs this file before it holds any other source, so it imports only the standard library.
"""

import os
import re
import shutil
import stat
import struct
from collections.abc import Iterator
from pathlib import Path

SEALED = 0o751
READERS = 10002
"""The group that may read what is sealed. Only a container whose processes are to be traced is given it."""

_READABLE = 0o755
_NOT_OF_THE_IMAGE = {Path("/dev"), Path("/proc"), Path("/sys")}
_LIBRARY = re.compile(r"\.(so(\.[\w.]+)?|node)$")
_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_PT_INTERP = 3


def is_program(path: Path) -> bool:
    """Scripts and libraries are not: they must be read to be used."""
    if not path.stat().st_mode & stat.S_IXUSR or _LIBRARY.search(path.name):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def seal(root: Path) -> None:
    files = dict(_files(root))
    loaders = {path: _loader(path) for path in files if is_program(path)}
    sealed = {loader if loader in files else program for program, loader in loaders.items()}
    for path, status in files.items():
        mode = stat.S_IMODE(status.st_mode)
        if path in sealed:
            if (status.st_uid, status.st_gid, mode) != (0, READERS, SEALED):
                _replace(path, SEALED, READERS)
        elif path in loaders:
            if mode != _READABLE:
                _replace(path, _READABLE, 0)
        elif mode & (stat.S_ISUID | stat.S_ISGID):
            _replace(path, mode & 0o777, 0)


def _files(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for parent, children, names in os.walk(root):
        children[:] = [name for name in children if Path(parent, name) not in _NOT_OF_THE_IMAGE]
        for path in (Path(parent, name) for name in names):
            if stat.S_ISREG((status := path.lstat()).st_mode):
                yield path, status


def _loader(program: Path) -> Path | None:
    """Return None for a static program, and for any whose headers are not understood."""
    with program.open("rb") as file:
        try:
            magic, table, entry_size, entries = struct.unpack("<6s26xQ14xHH", file.read(58))
            for number in range(entries if magic == _ELF_64_LITTLE_ENDIAN else 0):
                file.seek(table + number * entry_size)
                kind, start, size = struct.unpack("<I4xQ16xQ", file.read(40))
                if kind == _PT_INTERP:
                    file.seek(start)
                    named = Path(os.fsdecode(file.read(min(size, 4096)).partition(b"\0")[0]))
                    return named.resolve() if named.is_absolute() else None
        except (struct.error, OSError, ValueError):
            pass
    return None


def _replace(path: Path, mode: int, group: int) -> None:
    """Use a copy, since on an overlay a change of mode can miss one of a file's hard links."""
    copy = Path(shutil.copyfile(path, path.with_name(f".{path.name}.sealed")))
    os.chown(copy, 0, group)
    copy.chmod(mode)
    copy.replace(path)


if __name__ == "__main__":
    seal(Path("/"))
