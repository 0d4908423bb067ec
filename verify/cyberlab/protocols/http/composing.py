"""The messages that the lab writes itself: a playbook's requests, and the replies that faults give."""

import re
from collections.abc import Mapping
from http import HTTPStatus

import msgspec

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.faults import Fault
from cyberlab.model.messages import MAX_BUFFERED_BODY
from cyberlab.protocols.base import Reply, Request
from cyberlab.protocols.http.codec import TOKEN, HttpCodec

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_NAME = re.compile(TOKEN, re.ASCII)
_FORBIDDEN = re.compile(r"[\r\n\0]")


def request(
    method: str, target: str, port: int, headers: Mapping[str, str] = {}, body: bytes | None = None
) -> bytes:
    return _compose(f"{method} {target} HTTP/1.1", {"Host": f"127.0.0.1:{port}", **headers}, body)


def described(asked: Request, fault: Fault) -> tuple[int, dict[str, str], bytes]:
    """Return the status, headers and body of the reply that a fault gives."""
    has_json = fault.json is not msgspec.UNSET
    body = msgspec.json.encode(fault.json) if has_json else (fault.body or "").encode()
    headers = ({"Content-Type": "application/json"} if has_json else {}) | (fault.headers or {})
    status = fault.status or HTTPStatus.SERVICE_UNAVAILABLE.value
    has_body = asked.message.fields.get("method") != "HEAD" and status not in (204, 304)
    return status, headers, body if has_body else b""


def respond(asked: Request, fault: Fault) -> Reply:
    """A `Content-Length` among the fault's headers stands even if it is wrong, which makes a cut-off reply."""
    status, headers, body = described(asked, fault)
    raw = _compose(f"HTTP/1.1 {status} {_PHRASES.get(status, 'Status')}", headers, body)
    codec = HttpCodec(MAX_BUFFERED_BODY)
    codec.delivered(asked)
    read = next(iter(codec.from_callee(raw)), None)
    if not isinstance(read, Reply):
        raise CouldNotRun(f"the reply of {fault.do} is not HTTP: {read}")
    message = read.message or (read.so_far and read.so_far())
    return Reply(asked, raw, message, closes=read.closes or not read.message or read.raw != raw)


def _compose(start: str, headers: Mapping[str, str], body: bytes | None) -> bytes:
    lines = {} if body is None else {"content-length": f"Content-Length: {len(body)}"}
    for name, value in headers.items():
        if not _NAME.fullmatch(name) or _FORBIDDEN.search(value):
            raise CouldNotRun(f"the header {name!r} has a character that HTTP does not allow there")
        lines[name.lower()] = f"{name}: {value}"
    return "\r\n".join([start, *lines.values(), "", ""]).encode() + (body or b"")
