"""A service's volumes and files. Nothing of the host is mounted: what a Compose file binds is copied."""

import hashlib
import io
import os
import posixpath
import tarfile
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from docker.errors import NotFound
from docker.types import Mount

from cyberlab.lab.compose import spec
from cyberlab.lab.compose.project import Project
from cyberlab.lab.compose.serving import USUAL_PORTS, ImageConfig
from cyberlab.lab.connections.docker_container import Container
from cyberlab.lab.connections.docker_watchdog import remove
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.stack import Serving

MAX_FILES = 200_000
MAX_BYTES = 1024 * 1024 * 1024

_COPY = "copy"


class Volume(NamedTuple):
    identity: str
    """Containers that have one identity share the volume."""
    target: str
    read_only: bool = False
    starts_empty: bool = False
    """Otherwise it starts with what the image has at that path."""
    folder: Path | None = None
    """It starts as a copy of this, or with a copy of it if it is a file."""


class File(NamedTuple):
    """A secret, a config or a bound file."""

    path: str
    grant: spec.Grant
    content: Path | bytes | None
    bound: Path | None = None
    is_writable: bool = False
    link: str | None = None
    """Where it really is, if it is shared."""


class Layout(NamedTuple):
    volumes: list[Volume]
    tmpfs: dict[str, str]
    files: list[File]


def lay_out(project: Project, name: str, key: str, image: ImageConfig, serving: Serving) -> Layout:
    service = project.services[name]
    declared = [posixpath.normpath(path) for path in image.get("Volumes") or ()]
    is_store = not USUAL_PORTS.keys().isdisjoint(serving.ports)
    volumes = {path: Volume(f"{key} {path}", path) for path in declared}
    tmpfs = {path: options for path, _, options in (each.partition(":") for each in service.tmpfs)}
    files = [File(*each) for each in project.grants(service)]
    for mount in service.volumes:
        path, source = posixpath.normpath(mount.target), Path(mount.source)
        if mount.type == "tmpfs":
            spelled = {"size": "size={}", "mode": "mode={:o}"}
            tmpfs[path] = ",".join(spelled[option].format(value) for option, value in mount.tmpfs.items())
        elif mount.type == "volume":
            identity = mount.source or f"{key} {path}"
            volumes[path] = Volume(identity, path, mount.read_only, bool(mount.volume.get("nocopy")))
        elif os.path.isfile(source):  # noqa: PTH113
            files.append(File(path, spec.Grant(mount.source), source, source, not mount.read_only))
        elif is_store and not mount.read_only and _holds_data(path, declared):
            volumes[path] = Volume(f"data {source}", path)
        else:
            volumes[path] = Volume(f"folder {source}", path, mount.read_only, True, source)
    return Layout([each for path, each in volumes.items() if path not in tmpfs], tmpfs, files)


class Volumes:
    """Makes a volume for the first container that needs it, and removes it with the last. Thread-safe."""

    def __init__(self, lab: Container, layouts: Mapping[str, Layout]) -> None:
        self._lab = lab
        self._layouts = layouts
        self._users: dict[str, set[str]] = {}
        self._archives: dict[Path, IO[bytes]] = {}
        every = [volume for layout in layouts.values() for volume in layout.volumes]
        self._locks = {volume.identity: threading.Lock() for volume in every}
        self._changeable = {volume.identity for volume in every if not (volume.folder and volume.read_only)}

    def mounts_for(self, key: str) -> list[Mount]:
        volumes = self._layouts[key].volumes
        for volume in volumes:
            with self._locks[volume.identity]:
                if volume.identity not in self._users and volume.folder:
                    self._fill(volume, volume.folder)
                self._users.setdefault(volume.identity, set()).add(key)
        return [self._mount(volume) for volume in volumes]

    def release(self, key: str) -> None:
        """A copy that nobody can write to serves the next schedule too."""
        for volume in self._layouts[key].volumes:
            with self._locks[volume.identity]:
                users = self._users.get(volume.identity, set())
                if users == {key} and volume.identity in self._changeable:
                    with suppress(NotFound):
                        self._lab.api.remove_volume(self._name(volume))
                    del self._users[volume.identity]
                users.discard(key)

    def close(self) -> None:
        for archive in self._archives.values():
            archive.close()

    def _fill(self, volume: Volume, folder: Path) -> None:
        """The engine copies only into a container, so it gets one that never starts."""
        if folder not in self._archives:
            self._archives[folder] = _archive_of(folder)
        self._archives[folder].seek(0)
        loader, mount = f"{self._name(volume)}-loader", volume._replace(target=f"/{_COPY}", read_only=False)
        self._lab.create(loader, ["true"], mounts=[self._mount(mount)], read_only=False)
        try:
            self._lab.api.put_archive(loader, "/", self._archives[folder])
        finally:
            remove(self._lab.api, loader)

    def _mount(self, volume: Volume) -> Mount:
        how = {"read_only": volume.read_only, "no_copy": volume.starts_empty}
        return Mount(volume.target, self._name(volume), labels=self._lab.labels, **how)  # type: ignore[arg-type]

    def _name(self, volume: Volume) -> str:
        return f"{self._lab.name}-{hashlib.sha256(os.fsencode(volume.identity)).hexdigest()[:12]}"


def _holds_data(path: str, declared: list[str]) -> bool:
    """A database's files in its image's own volume are the team's data, and no part of the service."""
    return any(is_within(path, at) or is_within(at, path) for at in declared)


def is_within(path: str, folder: str) -> bool:
    return PurePosixPath(path).is_relative_to(folder)


def packed(service: str, files: list[File]) -> bytes:
    """A bound file keeps its owner and mode. A secret or config is readable by all, unless it has a `mode`."""
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w", dereference=True) as archive:
        for path, grant, content, bound, _, link in files:
            assert content is not None
            if link:
                entry = tarfile.TarInfo(path.lstrip("/"))
                entry.type, entry.linkname = tarfile.SYMTYPE, link
                archive.addfile(entry)
                continue
            try:
                entry = archive.gettarinfo(bound, path) if bound else tarfile.TarInfo(path.lstrip("/"))
                data = content.read_bytes() if isinstance(content, Path) else content
            except OSError as error:
                raise CouldNotRun(f"cannot copy {error.filename} for {service}: {error.strerror}") from None
            if not bound:
                mode = int(grant.mode, 8) if isinstance(grant.mode, str) else grant.mode
                entry.mode, entry.uid, entry.gid = mode or 0o444, grant.uid or 0, grant.gid or 0
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return tar.getvalue() if files else b""


def _archive_of(folder: Path) -> IO[bytes]:
    """Owners, modes and symbolic links are kept. Sockets and devices are not. A missing folder is empty."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        with tarfile.open(fileobj=file, mode="w") as archive:
            if folder.is_file():  # whoever writes to it may need room beside it, as for a journal
                room = tarfile.TarInfo(_COPY)
                room.type, room.mode = tarfile.DIRTYPE, 0o777
                archive.addfile(room)
                archive.add(folder.resolve(), f"{_COPY}/{folder.name}")
                return file
            for count, path in enumerate(_paths_in(root := folder.resolve())):
                with suppress(FileNotFoundError):
                    archive.add(path, _COPY / path.relative_to(root), recursive=False, filter=_unless_special)
                if count > MAX_FILES or file.tell() > MAX_BYTES:
                    raise CouldNotRun(
                        f"{folder} is over the limit of {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB for a "
                        "bind mount, which the lab copies. Mount less of it in a further Compose file."
                    )
    except OSError as error:
        raise CouldNotRun(
            f"cannot copy {error.filename or folder}, which is bind-mounted: {error.strerror}"
        ) from None
    return file


def _paths_in(folder: Path) -> Iterator[Path]:
    yield folder
    if folder.is_dir() and not folder.is_symlink():
        with suppress(FileNotFoundError):
            for path in sorted(folder.iterdir()):
                yield from _paths_in(path) if path.name != ".git" else ()


def _unless_special(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if entry.isdev() else entry
