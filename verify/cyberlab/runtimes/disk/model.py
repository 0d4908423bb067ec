"""Models a disk on which only synced data survives a power loss.

1. A file keeps what it held at its last sync: `fsync`, `fdatasync`, `sync` or `syncfs`; or for their own range,
   `msync` and a write with `O_DSYNC`.
2. Any sync also stores all earlier changes of names, as a journalling file system does.
3. What the playbook itself changes counts as synced.
4. If a file has changed in a way that the model did not see, nothing is undone, and it says so.

Files are followed wherever they are, since one may be renamed into the folder. Only the folder is restored.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from cyberlab.runtimes.disk import changes as c
from cyberlab.runtimes.disk.contents import PAGE, Contents
from cyberlab.runtimes.disk.names import Names, Plan, Unfollowable, identity, status_of
from cyberlab.runtimes.disk.outside import Outside

MAX_UNSYNCED = 256 * 1024 * 1024
MAX_NAMES = 100_000

_TOO_MUCH = f"it has overwritten or mapped over {MAX_UNSYNCED >> 20} MiB without a sync"

_Tree = dict[str, os.stat_result]


@dataclass(eq=False)
class _File:
    contents: Contents
    stamp: tuple[int, int] | None
    """Its size and time after the last change that was seen. None while it is mapped."""
    mapping: int | None = None
    """A descriptor that leads to it, while the program may have it mapped."""

    def is_synced(self, status: os.stat_result) -> bool:
        return not self.contents.pages and self.contents.size == status.st_size

    def unmap(self) -> None:
        if self.mapping is not None:
            self.stamp = _stamp(os.fstat(self.mapping))
            os.close(self.mapping)
            self.mapping = None


class Disk:
    def __init__(self, folder: Path, scratch: Path, trash: Path) -> None:
        """All that the folder holds now counts as synced."""
        self._folder = str(folder.resolve())
        self._names = Names(self._folder, trash)
        self._files: dict[object, _File] = {}
        self._pages = 0
        self._pending: list[Callable[[], None]] = []
        """What is to be done once the change that is under way has been made."""
        self._name_changes = 0
        self._outside = Outside(str(scratch.resolve()))
        self._was_written = False
        self._doubt: str | None = None
        """Why the model can no longer be trusted."""
        self._tasks = self._locking_tasks = 0
        """How many of the playbook's tasks are at work, and how many of those may hold locks."""
        self._opened: dict[object, int] = {}
        self._check_all(self._tree(), accept=True)

    def point_at(self, change: c.Change) -> str | None:
        """Name the crash point, if the change is a sync, rename or removal that has an effect in the folder."""
        match change:
            case c.SyncAll():
                return "sync ."
            case c.Write(path, syncs=True) if self._names.holds(path):
                return f"sync {self._shown(path)}"
            case c.Sync(path, handle) if self._names.holds(path) and not self._has_nothing_to_sync(handle):
                return f"sync {self._shown(path)}"
            case c.Remove(path) if self._names.holds(path) and os.path.lexists(path):
                return f"remove {self._shown(path)}"
            case c.Rename(path, to) if any(map(self._names.holds, (path, to))) and os.path.lexists(path):
                self._was_written = True
                return f"rename {self._shown(path)} to {self._shown(to)}"
        return None

    def begin(self, change: c.Change) -> None:
        """Save what the change will overwrite. The program must be stopped just before it."""
        if self._doubt:
            return
        with self._following():
            match change:
                case c.Unknown(reason):
                    raise Unfollowable(reason)
                case c.SyncAll():
                    self._sync_all()
                case c.Create() | c.Remove() | c.Rename():
                    self._begin_name_change(change)
                case _ if os.path.exists(change.handle):  # unless the program is being killed
                    self._begin_on_file(change)

    def finish(self) -> None:
        """Record the change's outcome, whether it was made, failed or was cut short."""
        while self._pending:
            with self._following():
                self._pending.pop(0)()

    def program_ended(self) -> None:
        self.finish()
        for file in self._files.values():
            file.unmap()

    def close(self) -> None:
        self.program_ended()
        self._names.sync()

    def lose_power(self) -> list[str]:
        """Undo all that was not synced, and say what that was. Raises `Unfollowable` if it cannot."""
        with self._following():
            self._check_all(before := self._tree(), accept=self._tasks > 0)
            self._check_outside(before)
        if not self._doubt:
            with self._following():
                return self._restore(before)
        raise Unfollowable(self._doubt)

    @contextmanager
    def shared(self, *, with_locks: bool) -> Iterator[None]:
        """Let the playbook work on the folder. `with_locks` says that this very process may lock its files."""
        name_changes, names = (
            self._name_changes,
            self._tree().keys() if self._names and not self._pending else set(),
        )

        def accept_changes() -> None:
            self._tasks -= 1
            self._locking_tasks -= with_locks
            self._check_all(tree := self._tree(), accept=True)
            if name_changes == self._name_changes and names - tree.keys():
                self._names.sync()

        self._tasks += 1
        self._locking_tasks += with_locks
        try:
            yield
        finally:
            self._pending.append(accept_changes)
            if self._pending == [accept_changes]:
                self.finish()

    @contextmanager
    def _following(self) -> Iterator[None]:
        try:
            yield
        except Unfollowable as reason:
            self._doubt = self._doubt or str(reason)
        except OSError as error:
            self._doubt = self._doubt or f"the lab could not follow its files: {error}"
        while (
            self._opened and not self._locking_tasks
        ):  # closing a file drops all of this process's locks on it
            os.close(self._opened.popitem()[1])

    # Following the program

    def _begin_on_file(self, change: c.Write | c.Truncate | c.Map | c.Sync) -> None:
        status = os.stat(change.handle)
        if stat.S_ISDIR(status.st_mode):
            self._names.sync()
            return
        if self._names.holds(change.path) and status.st_nlink:
            self._check(change.path, status, accept=self._tasks > 0)
        file = self._file(status)
        syncs = isinstance(change, c.Sync) or (isinstance(change, c.Write) and change.syncs)
        self._note_place(change.path, syncs=syncs)
        match change:
            case c.Sync(_, _, start, end):
                self._sync(file, status.st_size, start, end)
                return
            case c.Write(_, handle, start, end):
                self._preserve(file, handle, start, end)
            case c.Truncate(_, handle, size):
                self._preserve(file, handle, size, status.st_size)
                file.contents.was_truncated |= size < status.st_size
            case c.Map(_, handle) if file.mapping is None:
                self._preserve(file, handle, 0, c.END)
                file.mapping, file.stamp = os.open(handle, os.O_PATH), None
        self._pending.append(partial(self._finish_on_file, change, file, os.open(change.handle, os.O_PATH)))

    def _finish_on_file(self, change: c.Change, file: _File, fd: int) -> None:
        status = os.fstat(fd)
        os.close(fd)
        if file.mapping is None:
            file.stamp = _stamp(status)
        if isinstance(change, c.Write) and change.syncs:
            self._sync(file, status.st_size, change.start, change.end)

    def _begin_name_change(self, change: c.Create | c.Remove | c.Rename) -> None:
        if len(self._names) >= MAX_NAMES:
            raise Unfollowable(f"it has changed over {MAX_NAMES:,} names without a sync")
        before = status_of(change.path)
        self._pending.append(
            partial(self._finish_name_change, change, before, self._names.plan(change, before))
        )

    def _finish_name_change(
        self, change: c.Create | c.Remove | c.Rename, before: os.stat_result | None, plan: Plan
    ) -> None:
        if identity(status_of(change.path)) == identity(before):
            plan.drop()
            return
        self._names.add(plan)
        self._name_changes += 1
        self._note_place(path := change.to if isinstance(change, c.Rename) else change.path)
        if not (after := status_of(path)):
            if before and before.st_nlink == 1 and (file := self._files.get(identity(before))):
                file.unmap()
        elif identity(after) not in self._files or change == c.Create(path):  # a new file may reuse an inode
            self._adopt(after)

    def _preserve(self, file: _File, handle: str, start: int, end: int) -> None:
        room = MAX_UNSYNCED // PAGE - self._pages
        if offsets := list(islice(file.contents.at_risk(start, end), max(room, 0) + 1)):
            if len(offsets) > room:
                raise Unfollowable(_TOO_MUCH)
            fd = self._open(handle, os.O_RDONLY)
            file.contents.pages |= {offset: os.pread(fd, PAGE, offset) for offset in offsets}
            self._pages += len(offsets)

    def _sync(self, file: _File, size: int, start: int = 0, end: int = c.END) -> None:
        if end != c.END and size - file.contents.size > MAX_UNSYNCED:
            raise Unfollowable(_TOO_MUCH)
        self._names.sync()
        self._pages -= len(file.contents.pages)
        file.contents.sync(size, start, end)
        self._pages += len(file.contents.pages)
        if file.mapping is not None:
            self._preserve(file, f"/proc/self/fd/{file.mapping}", 0, c.END)

    def _sync_all(self) -> None:
        self._names.sync()
        for status in [*self._tree().values(), *map(status_of, self._outside)]:
            if status and (file := self._files.get(identity(status))):
                self._sync(file, status.st_size)

    def _has_nothing_to_sync(self, handle: str) -> bool:
        try:
            status = os.stat(handle)
        except OSError:
            return True
        file = self._files.get(identity(status)) if stat.S_ISREG(status.st_mode) else None
        return not (self._names or self._doubt) and (file is None or file.is_synced(status))

    def _note_place(self, path: str, *, syncs: bool = False) -> None:
        if self._names.holds(path):
            self._was_written = True
        else:
            self._outside.note(path, syncs=syncs)

    # Changes that the program did not make

    def _file(self, status: os.stat_result) -> _File:
        return self._files[identity(status)] if self._is_as_seen(status) else self._adopt(status)

    def _adopt(self, status: os.stat_result) -> _File:
        if earlier := self._files.get(identity(status)):
            self._pages -= len(earlier.contents.pages)
            earlier.unmap()
        file = self._files[identity(status)] = _File(Contents(status.st_size), _stamp(status))
        return file

    def _is_as_seen(self, status: os.stat_result) -> bool:
        file = self._files.get(identity(status))
        return file is not None and file.stamp in (None, _stamp(status))

    def _check(self, path: str, status: os.stat_result, *, accept: bool) -> None:
        if stat.S_ISREG(status.st_mode) and not self._is_as_seen(status):
            if not accept:
                raise Unfollowable(f"{self._shown(path)} changed in a way that the lab did not see")
            self._adopt(status)
            self._names.sync()

    def _check_all(self, tree: _Tree, *, accept: bool) -> None:
        for path, status in tree.items():
            self._check(path, status, accept=accept)

    def _check_outside(self, tree: _Tree) -> None:
        for path, status in tree.items():
            if stat.S_ISLNK(status.st_mode) and self._outside.is_reached_by(path):
                raise Unfollowable(f"it writes through {self._shown(path)}, a link out of its `data_dir`")
        state = self._outside.state(
            lambda each: self._file(each).is_synced(each), has_no_other=not self._was_written
        )
        if state:
            raise Unfollowable(f"it keeps {self._shown(state)} outside its `data_dir`")

    # Losing power

    def _restore(self, before: _Tree) -> list[str]:
        self._names.restore()
        after = self._tree()
        lost = {path: ["is gone"] for path in before if path not in after and os.path.dirname(path) in after}
        for path, status in after.items():
            said = lost[path] = []
            if path not in before:
                said.append("is back")
            elif identity(status) != identity(before[path]) and not stat.S_ISDIR(status.st_mode):
                said.append("is the earlier file again")
            file = self._files.get(identity(status)) if stat.S_ISREG(status.st_mode) else None
            if file and not file.is_synced(status) and (size := self._restore_file(path, file.contents)):
                said.append(f"lost {size:,} byte{'s' * (size > 1)} of changes")
        self._files, self._pages = {}, 0
        self._check_all(self._tree(), accept=True)
        return [f"{self._shown(path)} {', and '.join(said)}" for path, said in sorted(lost.items()) if said]

    def _restore_file(self, path: str, contents: Contents) -> int:
        mode = stat.S_IMODE(os.stat(path).st_mode)
        os.chmod(path, mode | stat.S_IRUSR | stat.S_IWUSR)
        try:
            return contents.restore(self._open(path, os.O_RDWR))
        finally:
            os.chmod(path, mode)

    def _tree(self) -> _Tree:
        paths = [self._folder]
        for parent, folders, files in os.walk(self._folder):
            paths += (f"{parent}/{name}" for name in folders + files)
        return {path: status for path in paths if (status := status_of(path))}

    def _open(self, path: str, flags: int) -> int:
        if (key := (identity(os.stat(path)), flags)) not in self._opened:
            self._opened[key] = os.open(path, flags)
        return self._opened[key]

    def _shown(self, path: str) -> str:
        return os.fsencode(min(os.path.relpath(path, self._folder), path, key=len)).decode(errors="replace")


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
