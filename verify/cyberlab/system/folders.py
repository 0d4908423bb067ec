"""Which files of a folder belong to a lab: they are copied into its container, and hashed as its source."""

import os
from pathlib import Path

from cyberlab.model.errors import CouldNotRun

MAX_FILES = 20_000
MAX_BYTES = 512 * 1024 * 1024

_LEFT_OUT = {"__pycache__", "artifacts"}


def files_in(folder: Path) -> list[Path]:
    """Everything but hidden entries, virtual environments, caches and `artifacts`."""
    found: list[Path] = []
    size = 0
    for parent, children, names in os.walk(folder):
        children[:] = sorted(
            name
            for name in children
            if not (name.startswith(".") or name in _LEFT_OUT or Path(parent, name, "pyvenv.cfg").exists())
        )
        paths = [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        paths = [path for path in paths if path.is_file()]
        found += paths
        size += sum(path.stat().st_size for path in paths)
        if len(found) > MAX_FILES or size > MAX_BYTES:
            raise CouldNotRun(
                f"the lab's folder {folder} is over the limit of {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB; "
                "give the lab file a folder of its own"
            )
    return found
