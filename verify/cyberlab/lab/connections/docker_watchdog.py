"""Removes a container whose runner died.

A container that has started goes by itself when its input closes. One that was only created would stay for
ever, and so would one whose supervisor is stuck. So this process waits for the runner's end of a pipe to close.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from docker import APIClient

_CREATION_TIMEOUT = 20
_REMOVAL_TIMEOUT = 60


class Watchdog:
    def __init__(self, container: str) -> None:
        theirs, self._pipe = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, container],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.close(theirs)

    def created(self) -> None:
        os.write(self._pipe, b"created")

    def dismiss(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._pipe)


def remove(api: "APIClient", container: str) -> bool:
    """Returns once it is gone with its volumes, and says whether it was there."""
    from docker.errors import APIError, NotFound

    try:
        api.remove_container(container, force=True, v=True)
    except NotFound:
        return False
    except APIError as error:
        if error.status_code != 409:  # the engine is removing it already
            raise
        with suppress(NotFound):
            api.wait(container, timeout=_REMOVAL_TIMEOUT, condition="removed")
    return True


def main() -> None:
    created = sys.stdin.buffer.read()
    from cyberlab.lab.images import engine

    api, deadline = engine.connect(), time.monotonic() + _CREATION_TIMEOUT
    while not (remove(api, sys.argv[1]) or created) and time.monotonic() < deadline:
        time.sleep(0.2)  # the engine may still be working on the runner's last request


if __name__ == "__main__":
    main()
