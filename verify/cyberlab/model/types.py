"""The types that playbooks, calls and events are built from."""

from typing import Annotated, TypeAlias

from msgspec import Meta, Struct

CLIENT = "client"
"""The caller on the links that `http` tasks use, such as `client->executor`."""
DISK = "disk"
"""The callee on the link that stands for a watched disk, such as `db->disk`."""

Seconds = Annotated[float, Meta(gt=0, le=86400)]
Positive = Annotated[int, Meta(ge=1)]
Json: TypeAlias = object
"""Data that a user wrote. The lab passes it on or compares it, and relies on nothing in it."""


class StrictStruct(Struct, forbid_unknown_fields=True):
    """A struct that refuses unknown keys, so that a typo is never dropped in silence."""


def link_name(caller: str, callee: str) -> str:
    return f"{caller}->{callee}"


def is_clients(link: str) -> bool:
    """Say whether the playbook itself is the caller on a link."""
    return link.startswith(f"{CLIENT}->")


def disk_link(service: str) -> str:
    return link_name(service, DISK)


def caller_of(link: str) -> str:
    return link.partition("->")[0]


def callee_of(link: str) -> str:
    return link.partition("->")[2]


def is_disk(link: str) -> bool:
    return callee_of(link).strip() == DISK
