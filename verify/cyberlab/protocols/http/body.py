"""A message's body as it arrives: counted, kept up to a limit, and decoded."""

import hashlib
import re
import zlib
from urllib.parse import parse_qsl, unquote

from cyberlab.model.messages import (
    MAX_BUFFERED_BODY,
    MAX_RECORDED_BODY,
    Field,
    Message,
    Pairs,
    add_pair,
    over_the_limit,
    values_of,
)

_AUTHORITY = re.compile(r"\Ahttps?://[^/?]*")
_WINDOWS = {"gzip": (31,), "x-gzip": (31,), "deflate": (15, -15)}
"""How zlib is to read each coding. Senders disagree on whether `deflate` has a header."""


class Body:
    def __init__(self, operation: str, fields: dict[str, Field], headers: Pairs, keep: int) -> None:
        self._operation = operation
        self._fields = fields
        self._headers = headers
        self._keep = keep
        self._data = bytearray()
        self._size = 0
        self._digest: hashlib._Hash | None = None

    def add(self, data: bytes) -> None:
        self._size += len(data)
        if self._digest:
            self._digest.update(data)
            return
        self._data += data
        if self._size > self._keep:
            self._digest, self._data = hashlib.sha256(self._data), bytearray()

    def message(self, *, complete: bool = False) -> Message:
        body, unread, digest = bytes(self._data), None, None
        if self._digest:
            unread, digest = over_the_limit(self._keep), self._digest.hexdigest()
        elif body and (codings := self._codings()):
            try:
                body = decoded(body, codings, self._keep, complete=complete)
            except ValueError as error:
                body, unread = b"", str(error)
            if unread or len(body) > MAX_RECORDED_BODY:
                digest = hashlib.sha256(self._data).hexdigest()
        return Message(self._operation, self._fields, body, self._size, unread, digest, complete)

    def _codings(self) -> list[str]:
        named = (*words(self._headers, "content-encoding"), *words(self._headers, "transfer-encoding"))
        return [coding for coding in named if coding not in ("identity", "chunked")]


def request_body(method: str, target: str, headers: Pairs) -> Body:
    if not target.isascii():
        target = target.encode("latin-1").decode(errors="replace")
    path, _, written = _AUTHORITY.sub("", target).partition("?")
    query: Pairs = {}
    for name, value in parse_qsl(written, keep_blank_values=True) if written else ():
        add_pair(query, name, value)
    path = unquote(path) or "/"
    fields: dict[str, Field] = {"method": method, "path": path, "query": query, "headers": headers}
    return Body(f"{method} {path}", fields, headers, MAX_BUFFERED_BODY)


def reply_body(status: int, headers: Pairs, keep: int = MAX_RECORDED_BODY) -> Body:
    return Body(str(status), {"status": status, "headers": headers}, headers, keep)


def is_event_stream(headers: Pairs) -> bool:
    return str(headers.get("content-type")).lower().startswith("text/event-stream")


def words(headers: Pairs, name: str) -> list[str]:
    """Return the items of a header that is a list, in lower case."""
    if name not in headers:
        return []
    return [
        word
        for value in values_of(headers[name])
        for part in value.split(",")
        if (word := part.strip().lower())
    ]


def decoded(body: bytes, codings: list[str], limit: int, *, complete: bool) -> bytes:
    for coding in reversed(codings):
        if coding not in _WINDOWS:
            raise ValueError(f"it is encoded as `{coding[:40]}`")
        for window in _WINDOWS[coding]:
            try:
                body = _inflated(body, window, limit, complete=complete)
                break
            except zlib.error:
                continue
        else:
            raise ValueError(f"it is not valid `{coding}`")
    return body


def _inflated(data: bytes, window: int, limit: int, *, complete: bool) -> bytes:
    """Data may be several compressed members in a row."""
    body = bytearray()
    while data:
        inflater = zlib.decompressobj(window)
        body += inflater.decompress(data, limit + 1 - len(body))
        if len(body) > limit:
            raise ValueError(over_the_limit(limit))
        if complete and not inflater.eof:
            raise zlib.error
        data = inflater.unused_data
    return bytes(body)
