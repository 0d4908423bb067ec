"""The `file` and `sql` tasks on a container. They copy its files out, use `storage`, and copy them back."""

import asyncio
import io
import posixpath
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cyberlab.model.errors import CouldNotRun
from cyberlab.rpc import orders
from cyberlab.rpc.calls import ChangeFile, FileStatus, RunSql, SqlOutcome
from cyberlab.runtimes import storage
from cyberlab.runtimes.container import ContainerService
from cyberlab.system import checksums

_SQLITE_FILES = ("", "-wal", "-journal")


class _Copy:
    """Some paths of a container, in a folder that stands for its root."""

    def __init__(self, service: ContainerService, root: Path) -> None:
        self._service = service
        self._root = root
        self._entries: dict[str, tarfile.TarInfo] = {}

    def resolve(self, name: str) -> str:
        path = posixpath.normpath(posixpath.join(self._service.member.working_dir, name))
        return "/" + path.lstrip("/")

    def at(self, path: str) -> Path:
        return self._root / path.lstrip("/")

    async def fetch(self, paths: list[str]) -> None:
        archives = await self._service.engine.ask(orders.CopyOut(self._service.key, paths))
        for path, packed in zip(paths, archives, strict=True):
            if packed:
                self._unpack(packed, path)

    def has(self, path: str) -> bool:
        return path in self._entries

    async def put_back(self, path: str, like: str) -> None:
        """Each file gets the owner and mode of its counterpart under `like`. A new one is world-writable."""

        def as_before(entry: tarfile.TarInfo) -> tarfile.TarInfo:
            old = self._entries.get(like + f"/{entry.name}".removeprefix(path))
            entry.uid, entry.gid, entry.mode = (old.uid, old.gid, old.mode) if old else (0, 0, 0o666)
            entry.uname = entry.gname = ""
            return entry

        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            archive.add(self.at(path), path, filter=as_before)
        await self._service.engine.ask(orders.CopyIn(self._service.key, packed.getvalue()))

    async def delete(self, path: str) -> None:
        await self._service.engine.ask(orders.Delete(self._service.key, path))

    def _unpack(self, packed: bytes, path: str) -> None:
        """Only files and folders are copied, since a link would lead into the supervisor's own files."""
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            for entry in archive:
                inside = posixpath.normpath(posixpath.join(posixpath.dirname(path), entry.name))
                if inside == path and entry.issym():
                    raise CouldNotRun(f"{path} is a symbolic link to {entry.linkname}; name that instead")
                if entry.isdir() or entry.isfile():
                    self._entries[inside], copy = entry, self.at(inside)
                    (copy if entry.isdir() else copy.parent).mkdir(parents=True, exist_ok=True)
                    if content := archive.extractfile(entry):
                        copy.write_bytes(content.read())


@contextmanager
def _copy_of(service: ContainerService) -> Iterator[_Copy]:
    with tempfile.TemporaryDirectory(dir=service.data_dir) as root:
        yield _Copy(service, Path(root))


async def change_file(call: ChangeFile, service: ContainerService) -> FileStatus:
    with _copy_of(service) as copy:
        path, source = copy.resolve(call.path), None if call.src is None else copy.resolve(call.src)
        await copy.fetch([path, *filter(None, [source])])
        was_a_folder = copy.at(path).is_dir()
        status = storage.change_file(call, copy.at(path), copy.at(source) if source else None)
        if copy.has(path) and (was_a_folder or not status.exists) and call.state != "read":
            await copy.delete(path)
        if status.exists and call.state != "read":
            await copy.put_back(path, like=source or path)
        return status


async def run_sql(call: RunSql, service: ContainerService) -> SqlOutcome:
    with _copy_of(service) as copy:
        path = copy.resolve(call.db)
        await copy.fetch([path + suffix for suffix in _SQLITE_FILES])
        database = copy.at(path)
        await asyncio.to_thread(
            storage.run_sql, RunSql(call.service, call.db, "PRAGMA schema_version", []), database
        )
        before = checksums.of_file(database)  # after SQLite has applied its journal
        outcome = await asyncio.to_thread(storage.run_sql, call, database)
        if checksums.of_file(database) != before:
            if service.is_running:
                raise CouldNotRun(
                    f"`sql` cannot change the SQLite file of a running container. Stop {call.service} first, "
                    "or use a `command` task."
                )
            for each in filter(copy.has, (path + suffix for suffix in _SQLITE_FILES)):
                copy.at(each).touch()
                await copy.put_back(each, like=each)
        return outcome
