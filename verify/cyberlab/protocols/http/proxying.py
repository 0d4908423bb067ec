"""Requests as a client writes them to a forward proxy: `CONNECT host:443`, or `GET http://host/path`."""

import re
from typing import NamedTuple

_AUTHORITY = rb"(?:[^\s/?@]*@)?(?P<host>[\w.-]{1,254}|\[[0-9a-f:.]{2,45}\])(?::[0-9]*)?"
_TUNNEL = re.compile(rb"\s*CONNECT " + _AUTHORITY + rb" ", re.IGNORECASE)
_ABSOLUTE = re.compile(rb"\s*(?P<method>\S+) (?:http|ws)s?://" + _AUTHORITY + rb"(?:/|(?=[ ?]))", re.IGNORECASE)
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_FOR_THE_PROXY = re.compile(rb"^proxy-(?:connection|authorization):.*\n", re.IGNORECASE | re.MULTILINE)


class Destination(NamedTuple):
    host: str
    request: bytes | None
    """As the host would get it without a proxy. A tunnel has none."""


def destination(raw: bytes) -> Destination | None:
    """Say where a whole request is to go, if it names a host."""
    if not (line := _TUNNEL.match(raw) or _ABSOLUTE.match(raw)):
        return None
    host = line["host"].decode().lower().removesuffix(".")
    if line.re is _TUNNEL or not (end := _END_OF_HEAD.search(raw, line.end())):
        return Destination(host, None)
    head = _FOR_THE_PROXY.sub(b"", raw[line.end() : end.end()])
    return Destination(host, line["method"] + b" /" + head + raw[end.end() :])
