"""A supervisor in the hardened container."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from docker import APIClient

from cyberlab.lab.channel import Channel
from cyberlab.lab.connections.base import Needs
from cyberlab.lab.connections.docker_container import ARTIFACTS, FOLDERS, PYTHON, Container, Place
from cyberlab.lab.connections.docker_stream import STDOUT, Stream
from cyberlab.lab.images import archive, builder, engine, targets
from cyberlab.model.stack import Member
from cyberlab.runtimes.output import Output
from cyberlab.system import folders
from cyberlab.system.threads import in_thread


async def connect(needs: Needs) -> "Docker":
    api, image = await in_thread(lambda: image_for(needs))  # the engine ends a build when its client goes
    container = Container(api, image.id, needs)
    attached = await or_else_removed(container, lambda: start_supervisor(container, needs))
    return Docker(container, attached, image, needs)


class Docker:
    def __init__(self, container: Container, attached: Any, image: builder.Image, needs: Needs) -> None:
        self.facts = {"connection": "docker", "image": image.id, "base_image": image.base_id}
        self.members: dict[str, Member] = {}
        self._container = container
        self._places = _places(needs)
        self._reports, self._errors = asyncio.StreamReader(), Output(64 * 1024)
        self._stream = Stream(attached, self._receive)
        self.channel = Channel(self._reports, self._stream.write, self._last_words)

    def locate(self, folder: Path) -> str:
        return f"{FOLDERS}/{self._places[folder]}"

    async def fetch(self, folder: str, destination: Path) -> None:
        await asyncio.to_thread(self._container.copy_out, folder, destination)

    async def close(self) -> None:
        self._stream.close()
        await asyncio.to_thread(self._container.remove)

    def _receive(self, stream: int, data: bytes) -> None:
        if not data:
            self._reports.feed_eof()
        else:
            (self._reports.feed_data if stream == STDOUT else self._errors.add)(data)

    def _last_words(self) -> str:
        return self._errors.tail() or "Its container was stopped, or ran out of memory."


def image_for(needs: Needs) -> tuple[APIClient, builder.Image]:
    api = engine.connect()
    engine.require_limits(api)
    if needs.dockerfile:
        return api, builder.ensure(api, targets.extended(needs.image, needs.dockerfile, needs.packages))
    return api, builder.ensure(api, targets.bundled_target(needs.image, needs.packages))


def start_supervisor(container: Container, needs: Needs, place: Place | None = None) -> Any:
    files: archive.Files = {
        str(Path(inside, path.relative_to(folder))): path
        for folder, inside in _places(needs).items()
        for path in (folder, *folders.files_in(folder))
    }
    command = [*PYTHON, "cyberlab.supervisor", ARTIFACTS, *["--unsealed"] * needs.traced]
    return container.start(command, files, place)


async def or_else_removed(container: Container, start: Callable[[], Any]) -> Any:
    """A start that is cancelled first comes to its end, so that nothing is made after the removal."""
    starting = asyncio.create_task(in_thread(start))
    try:
        return await asyncio.shield(starting)
    except BaseException:
        await asyncio.gather(starting, return_exceptions=True)
        await asyncio.to_thread(container.remove)
        raise


def _places(needs: Needs) -> dict[Path, str]:
    return {folder: f"{number}/{folder.name}" for number, folder in enumerate(needs.folders)}
