"""What the services of one lab share."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cyberlab.runtimes.base import Journal, Service
from cyberlab.runtimes.forks import Forks
from cyberlab.runtimes.snapshots import Snapshots
from cyberlab.runtimes.warm.templates import Templates


@dataclass(frozen=True)
class Site:
    root: Path
    forks: Forks
    templates: Templates
    snapshots: Snapshots
    journal: Journal
    on_change: Callable[[], None]
    """Called when a service goes up or down."""
    may_pass: Callable[[Service, str], bool]
    """Asked at each crash point of a service whose disk is watched."""

    @property
    def scratch(self) -> Path:
        return self.root / "tmp"

    def environment(self, home: Path) -> dict[str, str]:
        """Return all that a process in the lab inherits."""
        return {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
            "HOME": str(home),
            "TMPDIR": str(self.scratch),
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
        }
