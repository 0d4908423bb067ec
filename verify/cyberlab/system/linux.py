"""Process controls that only Linux has. Elsewhere they do nothing."""

import ctypes
import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROC = Path("/proc")
_PR_GET_DUMPABLE, _PR_SET_DUMPABLE = 3, 4
_PR_SET_CHILD_SUBREAPER = 36
_IP_MINTTL, _SO_MEMINFO = 21, 55
_LISTS_CHILDREN = (_PROC / "thread-self/children").exists()

libc = ctypes.CDLL(None, use_errno=True)


def hide_memory() -> None:
    """Close this process's memory and environment, and those of its forks, to others of the same user."""
    _prctl(_PR_SET_DUMPABLE, 0)


def show_memory() -> None:
    _prctl(_PR_SET_DUMPABLE, 1)


def is_memory_hidden() -> bool:
    return bool(libc.prctl(_PR_GET_DUMPABLE, 0, 0, 0, 0) != 1)


def threads_and_files() -> tuple[int, int]:
    """Count those of this process."""
    return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))  # noqa: PTH208


def adopt_orphans() -> None:
    """Become the parent of descendants that outlive theirs, so that a daemon cannot slip away."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def ignore_packets(listening: socket.socket) -> None:
    """Ask for more hops to live than any packet has. A socket filter would need a privilege on some kernels."""
    listening.setsockopt(socket.IPPROTO_IP, _IP_MINTTL, 255)


def packets_ignored(listening: socket.socket) -> int:
    dropped: int = struct.unpack("9I", listening.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, 36))[-1]
    return dropped


def children_of(pid: int) -> list[int]:
    if not _LISTS_CHILDREN:
        return [number for number, stat in _stats(_PROC) if int(stat[1]) == pid]
    children: list[int] = []
    for thread in _numbered(_PROC / f"{pid}/task"):
        with suppress(OSError):
            children += map(int, (thread / "children").read_bytes().split())
    return children


def descendants_of(pid: int) -> list[int]:
    """Parents come before their children."""
    found = children_of(pid)
    for child in found:
        found += children_of(child)
    return found


def running_threads(pid: int) -> dict[int, float]:
    """Return the CPU seconds so far of each thread of a process that runs, or waits for a core or a disk."""
    threads = _stats(_PROC / f"{pid}/task")
    ticks = {thread: int(stat[11]) + int(stat[12]) for thread, stat in threads if stat[0] in b"RD"}
    return {thread: spent / os.sysconf("SC_CLK_TCK") for thread, spent in ticks.items()}


def is_awake(pid: int) -> bool:
    """Say whether a thread of the process could still run. SIGSTOP takes a moment to reach them all."""
    return any(stat[0] in b"RS" for _, stat in _stats(_PROC / f"{pid}/task"))


def _numbered(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [entry for entry in folder.iterdir() if entry.name.isdecimal()]
    return []


def _stats(folder: Path) -> Iterator[tuple[int, list[bytes]]]:
    """Yield the fields, from the state on, of each process or thread in a folder of /proc."""
    for entry in _numbered(folder):
        with suppress(OSError):
            if fields := (entry / "stat").read_bytes().rpartition(b")")[2].split():
                yield int(entry.name), fields


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux" and libc.prctl(option, value, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "prctl failed")
