"""HTTP/1 framing. It finds where a message ends and keeps its exact bytes, so the proxy changes nothing."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from cyberlab.errors import CouldNotRun
from cyberlab.lab.messages import HttpMessage

MAX_BUFFERED = 64 * 1024 * 1024
_PIECE = 256 * 1024

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_REQUEST_LINE = re.compile(r"(\S+) (\S+) HTTP/(1\.[01])")
_STATUS_LINE = re.compile(r"HTTP/(1\.[01]) ([0-9]{3})(?: .*)?")
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,15})[ \t]*(?:;.*)?\r\n")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

Sink = Callable[[bytes], Awaitable[None]]


class NotHttp(Exception):
    pass


BROKEN = (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError, NotHttp)
"""Every way that reading or writing a message can go wrong."""


@dataclass(slots=True)
class Message:
    head: bytes
    headers: dict[str, str]
    version: str = "1.1"
    method: str = ""
    target: str = ""
    status: int | None = None
    framed: bytearray = field(default_factory=bytearray)
    """The body as it was on the wire."""
    body: bytearray = field(default_factory=bytearray)
    size: int = 0
    sha256: str | None = None
    """Set in place of `framed` and `body` when they were too large to keep."""
    ends_with_close: bool = False

    @property
    def raw(self) -> bytes:
        return self.head + self.framed

    @property
    def keeps_alive(self) -> bool:
        connection = self.headers.get("connection", "").lower()
        wanted = "keep-alive" in connection if self.version == "1.0" else "close" not in connection
        return wanted and not self.ends_with_close

    def record(self, limit: int) -> HttpMessage:
        if self.size <= limit and self.sha256 is None:
            return HttpMessage(self.status, self.headers, bytes(self.body), self.size, None)
        digest = self.sha256 or hashlib.sha256(self.body).hexdigest()
        return HttpMessage(self.status, self.headers, None, self.size, digest)


def request(method: str, target: str, headers: Mapping[str, str], body: bytes | None) -> Message:
    message = _compose(f"{method} {target} HTTP/1.1", headers, body)
    message.method, message.target = method, target
    return message


def response(status: int, headers: Mapping[str, str], body: bytes) -> Message:
    """A `Content-Length` among the headers stands even if it is wrong, which makes a cut-off reply."""
    message = _compose(f"HTTP/1.1 {status} {_PHRASES.get(status, 'Status')}", headers, body)
    message.status = status
    message.ends_with_close = message.headers.get("content-length") != str(len(body))
    return message


def _compose(start: str, headers: Mapping[str, str], body: bytes | None) -> Message:
    named = {} if body is None else {"content-length": ("Content-Length", str(len(body)))}
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name) or "\r" in value or "\n" in value or "\0" in value:
            raise CouldNotRun(f"the header {name!r} has a character that HTTP does not allow there")
        named[name.lower()] = name, value
    lines = [start, *(f"{name}: {value}" for name, value in named.values()), "", ""]
    content = bytearray(body or b"")
    by_name = {key: value for key, (_, value) in named.items()}
    return Message("\r\n".join(lines).encode(), by_name, framed=content, body=content, size=len(content))


async def read_request_head(reader: asyncio.StreamReader) -> Message:
    start, message = await _read_head(reader, _REQUEST_LINE)
    message.method, message.target, message.version = start.groups()
    return message


async def read_response_head(reader: asyncio.StreamReader, sink: Sink | None = None) -> Message:
    """Skips interim replies. They go to `sink`, except 100, which the proxy has answered itself."""
    while True:
        start, message = await _read_head(reader, _STATUS_LINE)
        message.version, message.status = start[1], int(start[2])
        if message.status >= 200 or message.status == 101:
            return message
        if sink and message.status != 100:
            await sink(message.head)


async def _read_head(reader: asyncio.StreamReader, pattern: re.Pattern[str]) -> tuple[re.Match[str], Message]:
    head = await reader.readuntil(b"\r\n\r\n")
    first, *lines = head.decode("latin-1").strip("\r\n").split("\r\n")
    if not (start := pattern.fullmatch(first)):
        raise NotHttp(f"not HTTP/1: {first[:60]!r}")
    headers: dict[str, str] = {}
    for line in lines:
        name, _, value = line.partition(":")
        name, value = name.lower(), value.strip(" \t")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return start, Message(head, headers)


async def read_body(
    reader: asyncio.StreamReader, message: Message, method: str, keep: int, sink: Sink | None = None
) -> None:
    """Read the body into `message`, passing it to `sink` as it comes. Past `keep` bytes, keep its digest."""
    digest = None
    async for framed, data in pieces(reader, message, method):
        message.size += len(data)
        if digest is None:
            message.framed += framed
            message.body += data
            if message.size > keep:
                digest = hashlib.sha256(message.body)
                message.framed, message.body = bytearray(), bytearray()
        else:
            digest.update(data)
        if sink:
            await sink(framed)
    message.sha256 = digest.hexdigest() if digest else None


async def pieces(
    reader: asyncio.StreamReader, message: Message, method: str
) -> AsyncIterator[tuple[bytes, bytes]]:
    """The body bit by bit: each as it is on the wire, and without its framing."""
    is_response = message.status is not None
    if is_response and (method == "HEAD" or message.status in (101, 204, 304)):
        return
    if message.headers.get("transfer-encoding", "").lower().endswith("chunked"):
        async for piece in _chunks(reader):
            yield piece
    elif "content-length" in message.headers:
        length = message.headers["content-length"].partition(",")[0]
        if not (length.isdecimal() and len(length) < 19):
            raise NotHttp(f"not a Content-Length: {length[:60]!r}")
        async for data in _exactly(reader, int(length)):
            yield data, data
    elif is_response:
        message.ends_with_close = True
        while data := await reader.read(_PIECE):
            yield data, data


async def _chunks(reader: asyncio.StreamReader) -> AsyncIterator[tuple[bytes, bytes]]:
    while True:
        line = await reader.readuntil(b"\r\n")
        if not (size := _CHUNK_SIZE.fullmatch(line)):
            raise NotHttp(f"not a chunk size: {line[:60]!r}")
        yield line, b""
        if not (length := int(size[1], 16)):
            break
        async for data in _exactly(reader, length):
            yield data, data
        yield await reader.readexactly(2), b""
    while line != b"\r\n":  # trailers, up to an empty line
        line = await reader.readuntil(b"\r\n")
        yield line, b""


async def _exactly(reader: asyncio.StreamReader, length: int) -> AsyncIterator[bytes]:
    while length:
        if not (data := await reader.read(min(length, _PIECE))):
            raise asyncio.IncompleteReadError(b"", length)
        length -= len(data)
        yield data
