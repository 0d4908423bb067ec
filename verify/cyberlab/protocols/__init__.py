"""Codecs: bytes in, messages out, with no I/O. A protocol is a module that defines `PROTOCOL`."""

import pkgutil
import re
from dataclasses import replace
from functools import cache
from importlib import import_module

from cyberlab.protocols.base import Protocol

NAMES = tuple(
    module.name for module in pkgutil.iter_modules(__path__) if module.name not in ("base", "routine")
)


@cache
def named(name: str) -> Protocol:
    protocol: Protocol = import_module(f"{__name__}.{name}").PROTOCOL
    return replace(protocol, name=name)


def recognise(first: bytes) -> str | None:
    """Name the protocol with which a caller's first bytes seem to begin."""
    patterns = {name: named(name).begins for name in NAMES}
    return next(
        (name for name, begins in patterns.items() if begins and re.match(begins, first, re.DOTALL)), None
    )
