"""Keeps shared what containers would share through the host, although the lab gives them copies."""

import hashlib
import os
import posixpath
from collections.abc import Iterator, Mapping

from cyberlab.lab.compose.mounts import File, Layout, Volume, is_within
from cyberlab.model.errors import CouldNotRun

_SHARED_FILES = "/.cyberlab-shared"


def share(layouts: Mapping[str, Layout]) -> None:
    """Change the layouts, or refuse what cannot be kept as Compose has it."""
    _share_files(layouts)
    _share_inner_folders(layouts)
    for key, layout in layouts.items():
        for file in layout.files:
            for problem in _problems(file, layout, layouts):
                raise CouldNotRun(
                    f"the lab cannot put {file.path} into {key}, because {problem}. "
                    "Give it another place in a further Compose file."
                )


def _share_files(layouts: Mapping[str, Layout]) -> None:
    """The engine cannot mount one file of a volume, so each container gets a link into such a volume."""
    bound = [(key, file) for key, layout in layouts.items() for file in layout.files if file.bound]
    for key, file in bound:
        users = [(user, each) for user, each in bound if each.bound == file.bound]
        if file.bound and len(dict(users)) > 1 and any(each.is_writable for _, each in users):
            folder = f"{_SHARED_FILES}/{hashlib.sha256(os.fsencode(file.bound)).hexdigest()[:12]}"
            layout = layouts[key]
            layout.files[layout.files.index(file)] = file._replace(link=f"{folder}/{file.bound.name}")
            if all(each.target != folder for each in layout.volumes):
                layout.volumes.append(
                    Volume(f"file {file.bound}", folder, not file.is_writable, True, file.bound)
                )


def _share_inner_folders(layouts: Mapping[str, Layout]) -> None:
    """A bound folder that lies within another is mounted there too."""
    copies = {each.folder: each for layout in layouts.values() for each in layout.volumes if each.folder}
    for layout in layouts.values():
        for outer in [each for each in layout.volumes if each.folder]:
            for source, inner in copies.items():
                if outer.folder and outer.folder in source.parents and source.is_dir():
                    target = posixpath.join(outer.target, source.relative_to(outer.folder))
                    others = (*layout.tmpfs, *(each.target for each in layout.volumes if each is not outer))
                    if not any(is_within(target, at) and is_within(at, outer.target) for at in others):
                        layout.volumes.append(inner._replace(target=target, read_only=outer.read_only))


def _problems(file: File, layout: Layout, layouts: Mapping[str, Layout]) -> Iterator[str]:
    """A file is copied in before the start, and so lands in whatever is mounted around it."""
    for place in layout.tmpfs:
        if is_within(file.path, place):
            yield f"the tmpfs {place} would hide it"
    if not (around := _around(file, layout)):
        return
    if around.read_only:
        yield f"it lies within {around.target}, which is read-only"
    inside = posixpath.relpath(file.path, around.target)
    if around.folder and file.bound == around.folder / inside:
        return
    for key, other in layouts.items():
        own = {(each.path, each.content) for each in other.files}
        for volume in other.volumes:
            if volume.identity == around.identity and (f"{volume.target}/{inside}", file.content) not in own:
                yield f"it lies within {around.target}, where {key} would get it too"


def _around(file: File, layout: Layout) -> Volume | None:
    volumes = (each for each in layout.volumes if is_within(file.path, each.target))
    return max(volumes, key=lambda each: len(each.target), default=None)
