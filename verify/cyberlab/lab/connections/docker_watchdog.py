"""Removes what a runner that died had made: a lab's containers, volumes and networks, which share a label.

The supervisor's container goes by itself when its input closes. One that was only created would stay for ever,
and so would the rest. So this process waits for the runner's end of a pipe to close. On that pipe the runner
names each thing before it asks for it and again afterwards, since the engine may finish a request of the dead.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from docker import APIClient

LABEL = "cyberguard-lab.container"
"""Its value is the name of the supervisor's container."""

_CREATION_TIMEOUT = 20
_REMOVAL_TIMEOUT = 60


class Watchdog:
    def __init__(self, lab: str) -> None:
        theirs, pipe = os.pipe()
        self._pipe = os.fdopen(pipe, "wb", buffering=0)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, lab],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.close(theirs)

    @contextmanager
    def making(self, name: str) -> Iterator[None]:
        self._tell(name)
        try:
            yield
        finally:
            self._tell(name)

    def dismiss(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipe.close()

    def _tell(self, name: str) -> None:
        with suppress(BrokenPipeError):
            self._pipe.write(f"{name}\n".encode())


def remove(api: "APIClient", container: str) -> None:
    """Returns once it is gone, with its anonymous volumes."""
    from docker.errors import APIError, NotFound

    try:
        api.remove_container(container, force=True, v=True)
    except NotFound:
        pass
    except APIError as error:
        if error.status_code != 409:  # the engine is removing it already
            raise
        with suppress(NotFound):
            api.wait(container, timeout=_REMOVAL_TIMEOUT, condition="removed")


def sweep(api: "APIClient", lab: str) -> set[str]:
    """Remove all that bears the lab's label, and return the names of its containers and networks."""
    from docker.errors import NotFound

    its = {"label": f"{LABEL}={lab}"}
    containers = {each["Names"][0].lstrip("/") for each in api.containers(all=True, filters=its)}
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(partial(remove, api), containers - {lab}))
    remove(api, lab)  # last, since others share its namespaces
    for volume in api.volumes(filters=its)["Volumes"] or ():
        with suppress(NotFound):
            api.remove_volume(volume["Name"])
    networks = {each["Name"] for each in api.networks(filters=its)}
    for network in networks:
        with suppress(NotFound):
            api.remove_network(network)
    return containers | networks


def main() -> None:
    asked_for: set[str] = set()
    for line in sys.stdin:
        asked_for ^= {line.strip()}
    from docker.errors import APIError

    from cyberlab.lab.images import engine

    api, deadline = engine.connect(), time.monotonic() + _CREATION_TIMEOUT
    while time.monotonic() < deadline:
        with suppress(APIError):  # what is still being made can be in the way
            asked_for -= sweep(api, sys.argv[1])
            if not asked_for:
                return
        time.sleep(0.2)


if __name__ == "__main__":
    main()
