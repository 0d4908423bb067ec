"""Checks a bundle offline. It never takes a key from the bundle."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from cyberlab import checksums
from cyberlab.evidence import manifest
from cyberlab.evidence.inspection import inspect
from cyberlab.evidence.keys import Keys
from cyberlab.evidence.manifest import Manifest


class Tampered(Exception):
    pass


class Verified(NamedTuple):
    manifest: Manifest
    files: int
    authenticated: bool


def verify(bundle: Path, keys: Keys | None) -> Verified:
    files = _check_files(bundle)
    try:
        described = msgspec.json.decode((bundle / manifest.NAME).read_bytes(), type=Manifest)
    except (OSError, msgspec.DecodeError) as error:
        raise Tampered(f"{manifest.NAME} is not a manifest: {error}") from None
    secrets = keys.of(described.bundle) if keys else {}
    for name in described.evidence.keys() - files.keys():
        raise Tampered(f"{name} is missing")
    broken = inspect(described.evidence, described.labels, secrets, lambda name: (bundle / name).open("rb"))
    for name, problem in broken.items():
        if problem != described.evidence[name].broken:
            raise Tampered(f"{name}: {problem}")
    return Verified(described, len(files), bool(secrets))


def _check_files(bundle: Path) -> dict[str, str]:
    try:
        listed = checksums.parse((bundle / checksums.NAME).read_bytes())
    except (OSError, ValueError) as error:
        raise Tampered(f"{checksums.NAME} cannot be read: {error}") from None
    found = checksums.of_folder(bundle)
    for name in sorted(listed.keys() | found.keys()):
        if name not in found:
            raise Tampered(f"{name} is missing")
        if name not in listed:
            raise Tampered(f"{name} is not in {checksums.NAME}")
        if listed[name] != found[name]:
            raise Tampered(f"{name} does not match its checksum")
    return listed
