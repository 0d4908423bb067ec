"""The changes of names in a folder since the last sync, and how to undo them.

A removed file is kept as a hard link in a trash folder. Nothing is copied, and the same file comes back.
"""

import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from cyberlab.runtimes.disk.changes import Create, Remove, Rename


class Unfollowable(Exception):
    """The program did something that the model cannot undo."""


@dataclass
class Plan:
    """How to undo some changes: the steps, last one first, and the links in the trash that they need."""

    steps: list[Callable[[], object]] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)

    def drop(self) -> None:
        self.steps.clear()
        while self.kept:
            self.kept.pop().unlink(missing_ok=True)


class Names:
    def __init__(self, folder: str, trash: Path) -> None:
        self._prefix = f"{folder}/"
        self._trash = trash
        self._numbers = count()
        self._undo = Plan()

    def __len__(self) -> int:
        return len(self._undo.steps)

    def holds(self, path: str) -> bool:
        return f"{path}/".startswith(self._prefix)

    def plan(self, change: Create | Remove | Rename, before: os.stat_result | None) -> Plan:
        """Plan the undoing of a change that is about to be made. If it is then made, `add` the plan."""
        plan, path, is_inside = Plan(), Path(change.path), self.holds(change.path)
        match change:
            case Create() if is_inside:
                plan.steps.append(partial(_remove, path))
            case Remove() if is_inside:
                self._keep(path, plan)
            case Rename(_, to, swaps) if before and is_inside and self.holds(to):
                if not swaps:
                    self._keep(Path(to), plan)
                plan.steps.append(partial(self._swap if swaps else Path.rename, Path(to), path))
            case Rename(_, to, swaps) if before and (is_inside or self.holds(to)):
                if swaps or (is_inside and stat.S_ISDIR(before.st_mode)):
                    raise Unfollowable("it moved a folder out of its `data_dir`, or swapped a file out")
                self._keep(path if is_inside else Path(to), plan)
                if not is_inside:
                    plan.steps.append(partial(_remove, Path(to)))
        return plan

    def add(self, plan: Plan) -> None:
        self._undo.steps += plan.steps
        self._undo.kept += plan.kept

    def sync(self) -> None:
        self._undo.drop()

    def restore(self) -> None:
        for step in reversed(self._undo.steps):
            step()
        self.sync()

    def _keep(self, path: Path, plan: Plan) -> None:
        """Prepare to bring back what is about to be removed or replaced. Such a folder is always empty."""
        if not (status := status_of(path)):
            return
        if stat.S_ISDIR(status.st_mode):
            plan.steps.append(partial(_make_folder, path, status))
        else:
            os.link(path, kept := self._spare_name(), follow_symlinks=False)
            plan.kept.append(kept)
            plan.steps.append(partial(kept.rename, path))

    def _swap(self, one: Path, other: Path) -> None:
        aside = one.rename(self._spare_name())
        other.rename(one)
        aside.rename(other)

    def _spare_name(self) -> Path:
        self._trash.mkdir(parents=True, exist_ok=True)
        return self._trash / str(next(self._numbers))


def status_of(path: str | Path) -> os.stat_result | None:
    with suppress(OSError):
        return os.lstat(path)
    return None


def identity(status: os.stat_result | None) -> tuple[int, int] | None:
    return status and (status.st_dev, status.st_ino)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _make_folder(path: Path, status: os.stat_result) -> None:
    path.mkdir()
    path.chmod(stat.S_IMODE(status.st_mode))
    os.chown(path, status.st_uid, status.st_gid)
