"""All that goes into one image."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cyberlab.model.errors import CouldNotRun
from cyberlab.system import checksums

BASE = "${BASE}"


@dataclass
class Recipe:
    name: str
    dockerfile: str
    parents: Mapping[str, "Recipe"]
    """By the word that stands for each in the Dockerfile. With none, it starts from `BASE`."""
    files: Mapping[str, Path]
    """By name in the build context."""
    extras: Callable[[str], Mapping[str, Path]] = lambda _machine: {}
    """Further files for the build context. A change to them causes no rebuild."""
    arguments: Mapping[str, str] = field(default_factory=dict)
    tag: str | None = None
    hint: str = ""
    """What to say if the build fails."""

    @cached_property
    def fingerprint(self) -> str:
        try:
            files = {
                name: (checksums.of_file(path), path.stat().st_mode & 0o100)
                for name, path in self.files.items()
            }
        except OSError as error:
            raise CouldNotRun(f"cannot read {error.filename}: {error.strerror}") from None
        parents = [parent.fingerprint for parent in self.parents.values()]
        described = json.dumps([self.dockerfile, parents, files, self.arguments], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()
