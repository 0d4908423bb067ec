"""The shared memory that a lab's processes make. SIGKILL leaves it behind, so it is noted and removed later.

Memory counts as a program's only if it is newer than the program, and the program or a descendant made or
mapped it. It stays until the lab closes, since it would also outlast a real crash.
"""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from cyberlab.system import linux

_FILES = Path("/dev/shm")
_SEGMENTS = Path("/proc/sysvipc/shm")
_IPC_RMID = 0


class Watch:
    def __init__(self, notes: Path) -> None:
        self._notes = notes
        self._files_before = _files()
        self._segments_before = _segments().keys()

    def note(self, pids: Collection[int]) -> None:
        """Record these processes' shared memory. They must still exist."""
        found = [
            each for each, maker in _segments().items() if maker in pids and each not in self._segments_before
        ]
        if new := _files() - self._files_before:
            inodes = {inode for pid in pids for inode in _mapped(pid)}
            for name in new:
                with suppress(OSError):
                    found += [str(_FILES / name)] * ((_FILES / name).lstat().st_ino in inodes)
        if found:
            with suppress(OSError), self._notes.open("a") as notes:
                notes.write("".join(f"{each}\0" for each in found))


def remove(notes: Iterable[Path]) -> None:
    for path in notes:
        with suppress(OSError):
            for each in set(path.read_text().split("\0")):
                if each.isdecimal():
                    linux.libc.shmctl(int(each), _IPC_RMID, None)
                elif Path(each).parent == _FILES:
                    Path(each).unlink(missing_ok=True)
            path.unlink()


def _files() -> set[str]:
    with suppress(OSError):
        return set(os.listdir(_FILES))  # noqa: PTH208
    return set()


def _segments() -> dict[str, int]:
    """Return the process that made each System V segment, by the segment's ID."""
    with suppress(OSError):
        rows = [line.split() for line in _SEGMENTS.read_bytes().splitlines()[1:]]
        return {row[1].decode(): int(row[4]) for row in rows}
    return {}


def _mapped(pid: int) -> list[int]:
    """Return the inodes of its mapped files in /dev/shm. Names would not do, since a semaphore's changes."""
    with suppress(OSError):
        return [*map(int, re.findall(rb" (\d+) +/dev/shm/", Path(f"/proc/{pid}/maps").read_bytes()))]
    return []
