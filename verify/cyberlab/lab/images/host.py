"""The cache, locks and commands that builds use on this machine."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from cyberlab.lab.images.progress import Say, step
from cyberlab.model.errors import CouldNotRun


def cache() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cyberguard-lab")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CouldNotRun(
            f"cannot make {folder}: {error.strerror}; set XDG_CACHE_HOME to another place"
        ) from None
    return folder


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Hold a lock of this name, against every other process and thread."""
    with (cache() / f".{name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with step(f"Waiting for another build of {name}"):
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return a folder of the cache. It gets its name only once `fill` has finished."""
    folder = cache() / name
    with locked(name):
        if not folder.is_dir():
            draft = cache() / f".{name}"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


def pip_install(requirement: str) -> str:
    """The command to suggest. A bare `pip` may belong to another Python than this one."""
    return shlex.join([sys.executable, "-m", "pip", "install", requirement])


def succeeds(
    command: Sequence[str | Path], say: Say, product: IO[bytes] | None = None, given: IO[bytes] | None = None
) -> bool:
    """Its standard output goes to `product`, if there is one. `given` is its input."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command,
        stdin=given or subprocess.DEVNULL,
        stdout=product or pipe,
        stderr=pipe if product else subprocess.STDOUT,
        errors="replace",
    ) as process:
        for line in process.stderr or process.stdout or ():
            say(line)
    return process.returncode == 0
