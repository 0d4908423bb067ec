"""Process controls that only Linux has. Elsewhere they do nothing."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROC = Path("/proc")
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36


def hide_memory() -> None:
    """Close this process's memory and environment, and those of its forks, to others of the same user."""
    _prctl(_PR_SET_DUMPABLE, 0)


def adopt_orphans() -> None:
    """Become the parent of descendants that outlive theirs, so that a daemon cannot slip away."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def children_of(pid: int) -> list[int]:
    return [int(folder.name) for folder, (_, parent, _) in _stats(_PROC) if int(parent) == pid]


def is_awake(group: int) -> bool:
    """Whether a thread of the process group could still run. SIGSTOP takes a moment to reach them all."""
    members = [folder for folder, (_, _, its_group) in _stats(_PROC) if int(its_group) == group]
    return any(state in b"RS" for member in members for _, (state, _, _) in _stats(member / "task"))


def _stats(parent: Path) -> Iterator[tuple[Path, list[bytes]]]:
    """The state, parent and group of each process or thread in a folder of /proc."""
    with suppress(OSError):
        for folder in filter(lambda entry: entry.name.isdecimal(), parent.iterdir()):
            with suppress(OSError):
                if fields := (folder / "stat").read_bytes().rpartition(b")")[2].split()[:3]:
                    yield folder, fields


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux" and ctypes.CDLL(None, use_errno=True).prctl(option, value, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "prctl failed")
