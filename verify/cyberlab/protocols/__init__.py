"""Codecs: bytes in, messages out, with no I/O. Each module here defines `PROTOCOL`, and is named after it."""

import pkgutil
from importlib import import_module

from cyberlab.protocols.base import Protocol

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__) if module.name != "base")


def named(name: str) -> Protocol:
    protocol: Protocol = import_module(f"{__name__}.{name}").PROTOCOL
    return protocol
