"""What a proof owns on a machine that others use too, and the search for what it left there.

Its processes are its descendants, its files are in a temporary folder of its own, and what it makes in Docker
has its label. Nothing else is looked at or touched.
"""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from cyberlab.lab.connections.base import OWNER_LABEL, OWNER_VARIABLE
from cyberlab.system import linux

_GRACE = 2
_TIMEOUT = 30


class Leftovers:
    def __init__(self, *, with_docker: bool) -> None:
        linux.adopt_orphans()
        self._owner = f"proof-{secrets.token_hex(8)}"
        self._folder = Path(tempfile.mkdtemp(prefix=f"cyberlab-{self._owner}-"))
        self._with_docker = with_docker

    def environment(self) -> dict[str, str]:
        return os.environ | {"TMPDIR": str(self._folder), OWNER_VARIABLE: self._owner}

    def clear(self) -> list[str]:
        """Name what is left, and remove it. No child may be awaited elsewhere any more."""
        left = [
            *self._clear_processes(),
            *(f"the temporary file {path.name}" for path in self._folder.iterdir()),
        ]
        shutil.rmtree(self._folder, ignore_errors=True)
        return [*left, *(self._clear_engine() if self._with_docker else ())]

    def _clear_processes(self) -> list[str]:
        deadline = time.monotonic() + _GRACE
        while (found := self._processes()) and time.monotonic() < deadline:
            time.sleep(0.05)
        deadline, running = time.monotonic() + _TIMEOUT, found
        while running and time.monotonic() < deadline:  # the children of one that is killed come next
            for pid in running:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.05)
            running = self._processes()
        return [f"the process {pid}" for pid in found]

    def _processes(self) -> list[int]:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if sys.platform == "linux":
            return linux.children_of(os.getpid())
        # Elsewhere an orphan cannot be adopted, and is known by the owner in its environment.
        listing = subprocess.run(["ps", "-AEww", "-o", "pid=,command="], capture_output=True, check=True).stdout
        return [int(line.split()[0]) for line in listing.splitlines() if self._owner.encode() in line]

    def _clear_engine(self) -> list[str]:
        from cyberlab.lab.connections.docker_watchdog import remove
        from cyberlab.lab.images import engine

        api, own, left = engine.connect(), {"label": f"{OWNER_LABEL}={self._owner}"}, []
        with engine.attempt("show what the proof left"):
            for container in api.containers(all=True, filters=own):
                left.append(f"the container {container['Id'][:12]}")
                remove(api, container["Id"])
            for volume in api.volumes(filters=own)["Volumes"] or ():
                left.append(f"the volume {volume['Name']}")
                api.remove_volume(volume["Name"], force=True)
            for image in api.images(filters=own):
                left.append(f"the image {', '.join(image['RepoTags'] or [image['Id']])}")
                api.remove_image(image["Id"], force=True)
        return left
