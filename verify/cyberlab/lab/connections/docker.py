"""A supervisor in the hardened container."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from docker import APIClient

from cyberlab.lab.channel import Channel
from cyberlab.lab.connections.base import Needs
from cyberlab.lab.connections.docker_container import ARTIFACTS, FOLDERS, Container
from cyberlab.lab.connections.docker_stream import Stream
from cyberlab.lab.images import archive, builder, engine, targets
from cyberlab.system import folders

T = TypeVar("T")


async def connect(needs: Needs) -> "Docker":
    api, image = await _abandonable(lambda: image_for(needs))
    container = Container(api, needs)
    places = {folder: f"{number}/{folder.name}" for number, folder in enumerate(needs.folders)}
    command = ["/opt/venv/bin/python", "-P", "-m", "cyberlab.supervisor", ARTIFACTS]
    command += ["--unsealed"] * needs.traced
    starting = asyncio.create_task(
        asyncio.to_thread(lambda: container.start(image.id, command, _files(places)))
    )
    try:
        socket = await asyncio.shield(starting)
    except BaseException:
        await asyncio.gather(starting, return_exceptions=True)
        await asyncio.to_thread(container.remove)
        raise
    return Docker(container, Stream(socket), image, places)


class Docker:
    def __init__(
        self, container: Container, stream: Stream, image: builder.Image, places: dict[Path, str]
    ) -> None:
        self.channel = Channel(stream.output, stream.write, stream.last_words)
        self.facts = {"connection": "docker", "image": image.id, "base_image": image.base_id}
        self._container = container
        self._stream = stream
        self._places = places

    def locate(self, folder: Path) -> str:
        return f"{FOLDERS}/{self._places[folder]}"

    async def fetch(self, folder: str, destination: Path) -> None:
        await asyncio.to_thread(self._container.copy_out, folder, destination)

    async def close(self) -> None:
        self._stream.close()
        await asyncio.to_thread(self._container.remove)


def image_for(needs: Needs) -> tuple[APIClient, builder.Image]:
    api = engine.connect()
    if needs.dockerfile:
        return api, builder.ensure(api, targets.extended(needs.image, needs.dockerfile, needs.packages))
    return api, builder.ensure(api, targets.bundled_target(needs.image, needs.packages))


def _files(places: dict[Path, str]) -> archive.Files:
    return {
        str(Path(place, path.relative_to(folder))): path
        for folder, place in places.items()
        for path in (folder, *folders.files_in(folder))
    }


async def _abandonable(work: Callable[[], T]) -> T:
    """In a thread that Ctrl-C need not wait for. The engine ends a build when its client goes."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)
