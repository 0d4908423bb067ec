"""What a traced program is about to do to a file, as its keeper tells the supervisor.

A `path` is absolute and has no symbolic link in it. A `handle` is a path that opens the very file, even one
that has no name any more.
"""

import json
from typing import NamedTuple, get_args

END = 1 << 62
"""The end of any file."""
MAX_MESSAGE = 64 * 1024
GO = b"."
"""The supervisor's answer to a change. It closes the socket instead if the program is to die."""


class Write(NamedTuple):
    path: str
    handle: str
    start: int = 0
    end: int = 0
    syncs: bool = False


class Truncate(NamedTuple):
    path: str
    handle: str
    size: int


class Map(NamedTuple):
    """From now on, the program can change the file without a system call."""

    path: str
    handle: str


class Sync(NamedTuple):
    path: str
    handle: str
    start: int = 0
    end: int = END


class SyncAll(NamedTuple):
    pass


class Create(NamedTuple):
    path: str
    is_link: bool = False


class Remove(NamedTuple):
    path: str


class Rename(NamedTuple):
    path: str
    to: str
    swaps: bool = False


class Unknown(NamedTuple):
    """The program does something that the lab cannot follow."""

    reason: str


class Done(NamedTuple):
    """The call has returned. It gets no answer."""


Change = Write | Truncate | Map | Sync | SyncAll | Create | Remove | Rename | Unknown

_KINDS = {kind.__name__: kind for kind in get_args(Change | Done)}


def encode(message: Change | Done) -> bytes:
    return json.dumps([type(message).__name__, *message]).encode()


def decode(data: bytes) -> Change | Done:
    kind, *fields = json.loads(data)
    message: Change | Done = _KINDS[kind](*fields)
    return message
