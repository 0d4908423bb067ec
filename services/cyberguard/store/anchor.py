"""The file beside a chained log that holds its sealed length and head."""

import fcntl
import json
import os
from pathlib import Path

from cyberguard import chain

# One sector, overwritten in place: the write cannot tear, and needs no free space.
_SIZE = 512


def read(path: Path) -> chain.Anchor:
    try:
        stored = json.loads(path.read_bytes())
        version = stored["format_version"]
        anchor = chain.Anchor(chain.Position(int(stored["length"]), str(stored["head"])), str(stored["seal"]))
    except FileNotFoundError:
        raise chain.Malformed(f"{path.name}, which holds the length and head, is missing") from None
    except (ValueError, KeyError, TypeError):
        raise chain.Malformed(f"{path.name} does not hold a length and head") from None
    if version != chain.FORMAT_VERSION:
        raise chain.Malformed(f"{path.name} has format version {version}, unknown to this release")
    return anchor


def write(path: Path, anchor: chain.Anchor) -> None:
    fields = {"format_version": chain.FORMAT_VERSION, **anchor.position._asdict(), "seal": anchor.seal}
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DSYNC, 0o600)
    try:
        if os.write(descriptor, chain.canonical(fields).ljust(_SIZE - 1) + b"\n") != _SIZE:
            raise OSError(f"{path.name} was written only in part")
        flush_drive(descriptor)
    finally:
        os.close(descriptor)


def flush_drive(descriptor: int) -> None:
    """On macOS, a sync stops at the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        fcntl.fcntl(descriptor, full_sync)
