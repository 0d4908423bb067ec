"""Copies of data folders as their `init` left them, for services with `cache_init`.

A database changes few of its files in one play. So a folder that a lab has used is put right and used again.
"""

# ruff: noqa: PTH103, PTH108, PTH118  # pathlib would double the time that a database's thousand files take

import asyncio
import json
import os
import re
import shutil
import stat
import tempfile
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from cyberlab.model.lab import Program

_KEPT_FOR_EACH = 4
"""Inputs that hold a secret or a link never come again, and their copies must not fill the disk."""


@dataclass
class _Snapshot:
    folder: Path | None = None
    making: asyncio.Lock = field(default_factory=asyncio.Lock)
    used: list[Path] = field(default_factory=list)


class Snapshots:
    def __init__(self, state: Path) -> None:
        self._state = state
        self._snapshots: dict[str, dict[str, _Snapshot]] = defaultdict(dict)
        """By service, and by the inputs of its `init`."""
        self._lent: dict[Path, _Snapshot] = {}

    async def fill(
        self, data_dir: Path, port: int, program: Program, init: Callable[[], Awaitable[None]]
    ) -> None:
        """Run `init`, unless it has run with the same inputs but for the service's own port and folder."""
        env = {name: value for name, value in program.env.items() if not name.upper().endswith("_PROXY")}
        inputs = json.dumps([program.init, program.files, env]).replace(str(data_dir.parents[1]), "")
        known, key = self._snapshots[data_dir.name], re.sub(rf"\b{port}\b", "", inputs)
        if key not in known and len(known) == _KEPT_FOR_EACH:
            await init()
            return
        snapshot = self._lent[data_dir] = known.setdefault(key, _Snapshot())
        async with snapshot.making:
            if not snapshot.folder:
                await init()
                await _mirror(data_dir, folder := self._new_folder())
                snapshot.folder = folder
                return
        if snapshot.used:
            shutil.rmtree(data_dir)
            snapshot.used.pop().rename(data_dir)
        await _mirror(snapshot.folder, data_dir)

    def take_back(self, data_dir: Path) -> None:
        """Call it when no process of its lab is left."""
        if (snapshot := self._lent.pop(data_dir, None)) and data_dir.is_dir() and not data_dir.is_symlink():
            snapshot.used.append(data_dir.rename(self._new_folder()))

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="init-", dir=self._state))


async def _mirror(source: Path, target: Path) -> None:
    """If it is cancelled, it still ends first, so that nothing writes to a folder that has been taken back."""
    work = asyncio.ensure_future(asyncio.to_thread(make_equal, str(source), str(target)))
    try:
        await asyncio.shield(work)
    finally:
        await asyncio.wait([work])


def make_equal(source: str, target: str) -> None:
    """Make one folder like another, with owners, modes and times. Files that are alike are left alone."""
    wanted = {entry.name: entry for entry in os.scandir(source)}
    for entry in list(os.scandir(target)):
        is_folder, original = entry.is_dir(follow_symlinks=False), wanted.get(entry.name)
        if is_folder and not (original and original.is_dir(follow_symlinks=False)):
            shutil.rmtree(entry.path)
        elif not is_folder and original and _is_unchanged(original, entry):
            del wanted[entry.name]
        elif not is_folder:
            os.unlink(entry.path)
    for name, original in wanted.items():
        path = os.path.join(target, name)
        if original.is_dir(follow_symlinks=False):
            os.makedirs(path, exist_ok=True)
            make_equal(original.path, path)
        else:
            shutil.copyfile(original.path, path, follow_symlinks=False)
            _copy_status(original.path, path)
    _copy_status(source, target)


def _is_unchanged(original: os.DirEntry[str], copy: os.DirEntry[str]) -> bool:
    """On a file system without a device, such as tmpfs, a write through a mapping may not change the time."""
    one, other = original.stat(follow_symlinks=False), copy.stat(follow_symlinks=False)
    if _status(one) != _status(other) or other.st_nlink > 1 or not stat.S_ISREG(one.st_mode):
        return False
    return os.major(other.st_dev) != 0 or Path(original).read_bytes() == Path(copy).read_bytes()


def _status(file: os.stat_result) -> tuple[int, ...]:
    return file.st_mode, file.st_uid, file.st_gid, file.st_size, file.st_mtime_ns


def _copy_status(source: str, target: str) -> None:
    """A database that runs as another user needs to own its files."""
    if os.geteuid() == 0:
        status = os.lstat(source)
        os.lchown(target, status.st_uid, status.st_gid)
    shutil.copystat(source, target, follow_symlinks=False)
