"""Prepares a checkout so that `docker compose` can build it without a registry or a package index."""

import shutil
from pathlib import Path

from cyberlab.lab.images import base, downloads, host

_SETTINGS = {"CYBERGUARD_BASE_IMAGE": base.HOMEMADE, "CYBERGUARD_BUILD_NETWORK": "host"}


def prepare(checkout: Path, foundation: base.Base, machine: str) -> None:
    wheels, folder = downloads.wheels(machine), checkout / "images/wheels"
    with host.locked("compose"):
        if {path.name for path in folder.glob("*")} != {wheel.name for wheel in wheels}:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for wheel in wheels:
                shutil.copyfile(wheel, folder / wheel.name)
        if foundation.name == base.HOMEMADE:
            for project in (checkout, checkout / "images"):  # Compose reads the one beside its file
                _add_settings(project / ".env")


def _add_settings(path: Path) -> None:
    """A setting that the file already has is kept."""
    text = path.read_bytes() if path.exists() else b""
    if lines := [f"{name}={value}\n" for name, value in _SETTINGS.items() if f"{name}=".encode() not in text]:
        with path.open("a") as file:
            file.writelines(lines if text.endswith(b"\n") or not text else ["\n", *lines])
