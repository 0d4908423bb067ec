"""The last step of every image: no file is setuid, and no program can be read.

The kernel closes the memory and environment of a process whose program its user cannot read. That keeps one
service's secrets from the others, which run as the same user. An image runs this file before it holds any
other source, so it imports only the standard library.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

EXECUTE_ONLY = 0o711

_NOT_OF_THE_IMAGE = {Path("/dev"), Path("/proc"), Path("/sys")}
_LIBRARY = re.compile(r"\.(so(\.[\w.]+)?|node)$")


def is_program(path: Path) -> bool:
    """Scripts and libraries are not: they must be read to be used."""
    if not path.stat().st_mode & stat.S_IXUSR or _LIBRARY.search(path.name):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def seal(root: Path) -> None:
    """Each file is replaced by a copy, since on an overlay a change of mode can miss one of its hard links."""
    for path, mode in list(_changes(root)):
        copy = Path(shutil.copyfile(path, path.with_name(f".{path.name}.sealed")))
        copy.chmod(mode)
        copy.replace(path)


def _changes(root: Path) -> Iterator[tuple[Path, int]]:
    for parent, children, names in os.walk(root):
        children[:] = [name for name in children if Path(parent, name) not in _NOT_OF_THE_IMAGE]
        for path in (Path(parent, name) for name in names):
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode):
                continue
            mode = stat.S_IMODE(status.st_mode)
            if is_program(path):
                if (status.st_uid, mode) != (0, EXECUTE_ONLY):
                    yield path, EXECUTE_ONLY
            elif mode & (stat.S_ISUID | stat.S_ISGID):
                yield path, mode & 0o777


if __name__ == "__main__":
    seal(Path("/"))
