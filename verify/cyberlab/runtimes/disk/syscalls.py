"""The system calls that can change or sync a file, and what each one means."""

import mmap
import os
import re
import stat
import struct
from collections.abc import Callable
from ctypes import c_int, c_long
from typing import NamedTuple

from cyberlab.runtimes.disk.changes import (
    END,
    Change,
    Create,
    Map,
    Remove,
    Rename,
    Sync,
    SyncAll,
    Truncate,
    Write,
)

_CWD = -100
_CHANGES = os.O_CREAT | os.O_TRUNC
_MS_SYNC = 4
_RENAME_EXCHANGE = 2
_RWF_SYNCS, _RWF_APPEND = 0x6, 0x10
_FALLOC_ZEROES, _FALLOC_SHIFTS = 0x12, 0x28
_PATH_MAX = 4096
_IOV_MAX = 1024
_NO_FILES = ("/proc/", "/sys/", "/memfd:", "/SYSV", "/dev/zero")
_SHARED_MAPPING = re.compile(rb"^(\w+)-(\w+) ...s (\w+) \S+ \d+ +(/.*)$", re.MULTILINE)


class Thread:
    """A thread that is stopped before a call. Each method returns None if the call touches no file."""

    def __init__(self, tid: int) -> None:
        self._proc = f"/proc/{tid}"

    def write(self, fd: int, size: int, offset: int = -1, flags: int = 0) -> Write | None:
        if not (file := self._file(fd)):
            return None
        with open(f"{self._proc}/fdinfo/{c_int(fd).value}", "rb", buffering=0) as info:
            _, position, _, mode, *_ = info.read(128).split()
        opened_with = int(mode, 8)
        if opened_with & os.O_APPEND or flags & _RWF_APPEND:
            offset = os.stat(file[1]).st_size
        start = int(position) if c_long(offset).value < 0 else offset
        return Write(*file, start, start + size, bool(opened_with & os.O_DSYNC or flags & _RWF_SYNCS))

    def write_vector(self, fd: int, vector: int, count: int, offset: int = -1, flags: int = 0) -> Write | None:
        if not self._file(fd):
            return None
        parts = struct.iter_unpack("QQ", self._read(vector, 16 * min(count, _IOV_MAX)))
        return self.write(fd, sum(size for _, size in parts), offset, flags)

    def copy(self, fd: int, offset_at: int, size: int) -> Write | None:
        return self.write(fd, size, self._number_at(offset_at) if offset_at else -1)

    def allocate(self, fd: int, mode: int, offset: int, size: int) -> Write | None:
        end = END if mode & _FALLOC_SHIFTS else offset + size if mode & _FALLOC_ZEROES else offset
        return (file := self._file(fd)) and Write(*file, offset, end)

    def truncate(self, fd: int, name: int, size: int) -> Truncate | None:
        return (file := self._named_file(fd, name)) and Truncate(*file, size)

    def touch(self, fd: int, name: int) -> Write | None:
        return (file := self._named_file(fd, name)) and Write(*file)

    def open(self, folder: int, name: int, flags: int) -> Change | None:
        if flags & os.O_CREAT and not os.path.lexists(path := os.path.realpath(self._path(folder, name))):
            return None if path.startswith(_NO_FILES) else Create(path)
        return self.truncate(folder, name, 0) if flags & os.O_TRUNC else self.touch(folder, name)

    def open_how(self, folder: int, name: int, how: int) -> Change | None:
        return self.open(folder, name, flags) if (flags := self._number_at(how)) & _CHANGES else None

    def map(self, fd: int) -> Map | None:
        return (file := self._file(fd)) and Map(*file)

    def unprotect(self, address: int) -> Map | None:
        return (found := self._mapped_at(address)) and Map(found[0], found[0])

    def sync(self, fd: int) -> Sync | None:
        return (file := self._file(fd, or_folder=True)) and Sync(*file)

    def sync_mapped(self, address: int, size: int) -> Sync | None:
        return (found := self._mapped_at(address)) and Sync(found[0], found[0], found[1], found[1] + size)

    def create(self, folder: int, name: int, *, is_link: bool = False) -> Create:
        return Create(self._entry(folder, name), is_link)

    def remove(self, folder: int, name: int) -> Remove:
        return Remove(self._entry(folder, name))

    def rename(self, folder: int, name: int, new_folder: int, new_name: int, flags: int = 0) -> Rename:
        path, to = self._entry(folder, name), self._entry(new_folder, new_name)
        return Rename(path, to, bool(flags & _RENAME_EXCHANGE))

    def _file(self, fd: int, *, or_folder: bool = False) -> tuple[str, str] | None:
        path = os.readlink(handle := f"{self._proc}/fd/{c_int(fd).value}")
        return (path, handle) if _is_file(path, handle, or_folder=or_folder) else None

    def _named_file(self, fd: int, name: int) -> tuple[str, str] | None:
        if not name:
            return self._file(fd)
        path = os.path.realpath(self._path(fd, name))
        return (path, path) if _is_file(path, path) else None

    def _mapped_at(self, address: int) -> tuple[str, int] | None:
        """Return the file that is shared at an address, and the offset in it."""
        with open(f"{self._proc}/maps", "rb") as maps:
            for start, end, offset, name in _SHARED_MAPPING.findall(maps.read()):
                if int(start, 16) <= address < int(end, 16) and _is_file(path := os.fsdecode(name), path):
                    return path, int(offset, 16) + address - int(start, 16)
        return None

    def _entry(self, folder: int, name: int) -> str:
        """Resolve all of a path but its last part, which the call does not follow."""
        parent, last = os.path.split(self._path(folder, name).rstrip("/"))
        return os.path.normpath(os.path.join(os.path.realpath(parent), last))

    def _path(self, folder: int, name: int) -> str:
        path = os.fsdecode(self._read(name, _PATH_MAX).partition(b"\0")[0])
        path = re.sub(r"^(/proc/(thread-)?self|/dev(?=/fd/))(?=/)", self._proc, path)
        if not path:
            raise FileNotFoundError
        base = "cwd" if (fd := c_int(folder).value) == _CWD else f"fd/{fd}"
        return path if path.startswith("/") else f"{os.readlink(f'{self._proc}/{base}')}/{path}"

    def _number_at(self, address: int) -> int:
        return int.from_bytes(self._read(address, 8), "little")

    def _read(self, address: int, size: int) -> bytes:
        with open(f"{self._proc}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, address)


def _is_file(path: str, handle: str, *, or_folder: bool = False) -> bool:
    if not path.startswith("/") or path.startswith(_NO_FILES):
        return False
    mode = os.stat(handle).st_mode
    return stat.S_ISREG(mode) or (or_folder and stat.S_ISDIR(mode))


class Syscall(NamedTuple):
    x86_64: int
    aarch64: int | None
    meaning: Callable[[Thread, list[int]], Change | None]
    only_with: tuple[tuple[int, int], ...] = ()
    """Arguments by position, each with flags of which it must have one. Otherwise the call is not stopped."""


SYSCALLS = {
    "write": Syscall(1, 64, lambda t, a: t.write(a[0], a[2])),
    "pwrite64": Syscall(18, 68, lambda t, a: t.write(a[0], a[2], a[3])),
    "writev": Syscall(20, 66, lambda t, a: t.write_vector(*a[:3])),
    "pwritev": Syscall(296, 70, lambda t, a: t.write_vector(*a[:4])),
    "pwritev2": Syscall(328, 287, lambda t, a: t.write_vector(a[0], a[1], a[2], a[3], a[5])),
    "sendfile": Syscall(40, 71, lambda t, a: t.write(a[0], a[3])),
    "splice": Syscall(275, 76, lambda t, a: t.copy(*a[2:5])),
    "copy_file_range": Syscall(326, 285, lambda t, a: t.copy(*a[2:5])),
    "fallocate": Syscall(285, 47, lambda t, a: t.allocate(*a[:4])),
    "truncate": Syscall(76, 45, lambda t, a: t.truncate(_CWD, a[0], a[1])),
    "ftruncate": Syscall(77, 46, lambda t, a: t.truncate(a[0], 0, a[1])),
    "utime": Syscall(132, None, lambda t, a: t.touch(_CWD, a[0])),
    "utimes": Syscall(235, None, lambda t, a: t.touch(_CWD, a[0])),
    "futimesat": Syscall(261, None, lambda t, a: t.touch(a[0], a[1])),
    "utimensat": Syscall(280, 88, lambda t, a: t.touch(a[0], a[1])),
    "mmap": Syscall(9, 222, lambda t, a: t.map(a[4]), ((2, mmap.PROT_WRITE), (3, mmap.MAP_SHARED))),
    "mprotect": Syscall(10, 226, lambda t, a: t.unprotect(a[0]), ((2, mmap.PROT_WRITE),)),
    "fsync": Syscall(74, 82, lambda t, a: t.sync(a[0])),
    "fdatasync": Syscall(75, 83, lambda t, a: t.sync(a[0])),
    "msync": Syscall(26, 227, lambda t, a: t.sync_mapped(a[0], a[1]), ((2, _MS_SYNC),)),
    "sync": Syscall(162, 81, lambda t, a: SyncAll()),
    "syncfs": Syscall(306, 267, lambda t, a: SyncAll()),
    "open": Syscall(2, None, lambda t, a: t.open(_CWD, a[0], a[1]), ((1, _CHANGES),)),
    "openat": Syscall(257, 56, lambda t, a: t.open(*a[:3]), ((2, _CHANGES),)),
    "openat2": Syscall(437, 437, lambda t, a: t.open_how(*a[:3])),
    "creat": Syscall(85, None, lambda t, a: t.open(_CWD, a[0], _CHANGES)),
    "mkdir": Syscall(83, None, lambda t, a: t.create(_CWD, a[0])),
    "mkdirat": Syscall(258, 34, lambda t, a: t.create(a[0], a[1])),
    "mknod": Syscall(133, None, lambda t, a: t.create(_CWD, a[0])),
    "mknodat": Syscall(259, 33, lambda t, a: t.create(a[0], a[1])),
    "symlink": Syscall(88, None, lambda t, a: t.create(_CWD, a[1])),
    "symlinkat": Syscall(266, 36, lambda t, a: t.create(a[1], a[2])),
    "link": Syscall(86, None, lambda t, a: t.create(_CWD, a[1], is_link=True)),
    "linkat": Syscall(265, 37, lambda t, a: t.create(a[2], a[3], is_link=True)),
    "unlink": Syscall(87, None, lambda t, a: t.remove(_CWD, a[0])),
    "rmdir": Syscall(84, None, lambda t, a: t.remove(_CWD, a[0])),
    "unlinkat": Syscall(263, 35, lambda t, a: t.remove(a[0], a[1])),
    "rename": Syscall(82, None, lambda t, a: t.rename(_CWD, a[0], _CWD, a[1])),
    "renameat": Syscall(264, 38, lambda t, a: t.rename(a[0], a[1], a[2], a[3])),
    "renameat2": Syscall(316, 276, lambda t, a: t.rename(*a[:5])),
}
