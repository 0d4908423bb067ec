"""Services that are broken on purpose, to show that the playbooks can fail.

A variant is a function that patches a service from outside. It is laid over a lab with `--overlay`, where it
runs in the service's own process just before the real `main`.
"""

import pkgutil
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Variant:
    patch: Callable[[], None]
    service: str
    caught_by: str
    """A bundled playbook that must fail on it."""
    by_faults_alone: bool
    """Whether faults on the wire are enough to show the bug, so that exploration must find it too."""

    @property
    def name(self):
        return self.patch.__name__

    def __call__(self):
        self.patch()
        pkgutil.resolve_name(f"cyberguard.{self.service}.main:main")()

    def overlay(self, folder):
        """Write a lab file that puts the variant in its service's place, and return its path."""
        folder = folder / f"overlay-{self.name}"
        shutil.copytree(Path(__file__).parent, folder / "tests/broken", dirs_exist_ok=True)
        (folder / "tests/__init__.py").touch()
        path = folder / "lab.yaml"
        path.write_text(f"services: {{{self.service}: {{python: '{self.patch.__module__}:{self.name}'}}}}\n")
        return path


def variant(service, *, caught_by, by_faults_alone=False):
    return lambda patch: Variant(patch, service, caught_by, by_faults_alone)


def variants_in(module):
    return [value for value in vars(module).values() if isinstance(value, Variant)]


def wrap(owner, name):
    """Replace `owner.name` with the decorated function, which gets the original as its first argument."""
    original = getattr(owner, name)

    def install(replacement):
        setattr(owner, name, lambda *args, **kwargs: replacement(original, *args, **kwargs))

    return install
