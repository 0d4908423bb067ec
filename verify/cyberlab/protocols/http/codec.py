"""Finds where each HTTP/1 message ends, and keeps its exact bytes.

The usual parsers will not do: llhttp does not say which bytes were a message, and h11 refuses requests that
servers accept. Tests compare this one with llhttp.
"""

import re
import typing
from collections.abc import Callable

from cyberlab.model.messages import MAX_RECORDED_BODY, Field, Pairs, add_pair
from cyberlab.protocols.base import Answer, Codec, Ended, Passed, Reading, Reply, Request, Stream, Unreadable
from cyberlab.protocols.http.body import Body, is_event_stream, reply_body, request_body, words
from cyberlab.protocols.http.operations import named

MAX_HEAD = 64 * 1024
TOKEN = r"[\w!#$%&'*+.^`|~-]+"

_REQUEST_LINE = re.compile(rf"({TOKEN}) (\S+) HTTP/1\.([01])", re.ASCII)
_STATUS_LINE = re.compile(r"HTTP/1\.([01]) ([0-9]{3})(?: .*)?")
_BEGINNINGS = {
    _REQUEST_LINE: re.compile(rf"(?:{TOKEN}(?: [^\0]*)?)?", re.ASCII),
    _STATUS_LINE: re.compile(r"|H|HT|HTT|HTTP|HTTP/.*"),
}
"""What each first line may look like before its end has arrived."""
_END_OF_HEAD = re.compile(rb"[^\r\n]\r?\n\r?\n")
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,15})[ \t]*(?:;.*)?\r?\n")

Length = int | None
"""Of a body. `None` stands for chunks."""
_UNTIL_CLOSE = -1


class Successor(typing.Protocol):
    """Reads the rest of a connection that has left HTTP/1."""

    def read_caller(self, stream: Stream) -> Reading[None]: ...

    def read_callee(self, stream: Stream) -> Reading[None]: ...


class HttpCodec(Codec):
    def __init__(self, keep: int = MAX_RECORDED_BODY, sink: Callable[[bytes], object] | None = None) -> None:
        """`keep` is how much of a reply's body to keep. `sink` gets all of it, piece by piece."""
        self._keep = keep
        self._sink = sink
        self._successor: Successor | None = None
        super().__init__()

    def read_caller(self, stream: Stream) -> Reading[None]:
        while True:
            yield from stream.any()
            if not self._successor and (yield from stream.begins_with(b"PRI * HTTP/2")):
                self._switch_to("h2")
            if self._successor:
                yield from self._successor.read_caller(stream)
            start, headers = yield from _read_head(stream, _REQUEST_LINE)
            if _expects_continue(headers):
                yield Answer(b"HTTP/1.1 100 Continue\r\n\r\n")
            body = request_body(start[1], start[2], headers)
            yield from _read_body(stream, _length(headers, 0), body.add)
            yield _request(stream.take(), start, headers, body)

    def read_callee(self, stream: Stream) -> Reading[None]:
        while True:
            yield from stream.any()
            if not (self._successor or self.waiting) and stream.peek(1) == b"\0":
                self._switch_to("h2")  # such a server may speak first
            if self._successor:
                yield from self._successor.read_callee(stream)
            start, headers = yield from _read_head(stream, _STATUS_LINE)
            status = int(start[2])
            if not self.waiting:  # such as the 408 with which a server closes an idle connection
                yield from _read_body(stream, _length(headers, _UNTIL_CLOSE), len)
                yield Passed(stream.take())
            elif status == 100 and _expects_continue(self.waiting[0].message.fields["headers"]):
                stream.take()  # the proxy has said so itself
            elif status < 200 and status != 101:
                yield Reply(self.waiting[0], stream.take())
            else:
                yield from self._read_reply(stream, self.waiting.popleft(), status, start[1], headers)

    def _read_reply(
        self, stream: Stream, request: Request, status: int, minor: str, headers: Pairs
    ) -> Reading[None]:
        method = request.message.fields["method"]
        switches = status == 101 or (method == "CONNECT" and status < 300)
        length = 0 if switches or method == "HEAD" or status in (204, 304) else _length(headers, _UNTIL_CLOSE)
        body = reply_body(status, headers, self._keep)
        upgrade = ", ".join(words(headers, "upgrade"))[:40] if status == 101 else ""
        if upgrade in ("h2c", "websocket"):
            self._switch_to(upgrade, request, headers)
        if upgrade == "h2c":  # the reply follows in the new protocol
            yield Reply(request, stream.take(), so_far=body.message, may_stream=True)
            return
        streams = is_event_stream(headers)
        for item in _read_body(stream, length, self._sink or body.add):
            if item is None and (raw := stream.take()):
                may_stream = length in (None, _UNTIL_CLOSE)
                yield Reply(request, raw, so_far=body.message, may_stream=may_stream, streams=streams)
            yield item
        closes = not switches and (request.closes or length == _UNTIL_CLOSE or _closes(minor, headers))
        tail = len(b"\r\n0\r\n\r\n") if length is None else 0
        yield Reply(request, stream.take(), body.message(complete=True), closes=closes, tail=tail)
        if switches and not self._successor:
            raise Unreadable(f"the connection was upgraded to {upgrade or 'a tunnel'}")

    def _switch_to(self, name: str, asked: Request | None = None, headers: Pairs | None = None) -> None:
        """Most labs never come here, and so start without these imports."""
        from cyberlab.protocols.http import http2, websocket

        if asked and headers and name == "websocket":
            self.switched_to, self._successor = websocket.PROTOCOL, websocket.WebSocket(asked.message, headers)
        else:
            self.switched_to, self._successor = http2.PROTOCOL, http2.Http2(asked)

    def delivered(self, request: Request) -> None:
        if not self._successor:
            super().delivered(request)


def whole_request(raw: bytes) -> Request:
    """Read a request that the lab composed. Its body is all that follows the head, whatever the head claims."""
    head, _, content = raw.partition(b"\r\n\r\n")
    start, headers = _parse_head(head, _REQUEST_LINE)
    body = request_body(start[1], start[2], headers)
    body.add(content)
    return _request(raw, start, headers, body)


def _read_head(stream: Stream, first_line: re.Pattern[str]) -> Reading[tuple[re.Match[str], Pairs]]:
    """Another protocol is noticed by its first line, since it may never send an empty one."""
    while not (end := _END_OF_HEAD.search(head := stream.peek(MAX_HEAD))):
        first, is_whole, _ = head.lstrip(b"\r\n").partition(b"\n")
        expected = first_line if is_whole else _BEGINNINGS[first_line]
        if not expected.fullmatch(first.decode("latin-1").rstrip("\r")):
            raise _not_http(first)
        if len(head) == MAX_HEAD:
            raise Unreadable(f"a head is over the limit of {MAX_HEAD >> 10} KiB")
        try:
            yield from stream.more()
        except Ended:
            if first and not is_whole and first_line is _REQUEST_LINE:
                raise _not_http(first) from None
            raise
    return _parse_head((yield from stream.exactly(end.end())), first_line)


def _parse_head(head: bytes, first_line: re.Pattern[str]) -> tuple[re.Match[str], Pairs]:
    opening, *lines = head.decode("latin-1").strip("\r\n").split("\n")
    if not (start := first_line.fullmatch(opening.rstrip("\r"))):
        raise _not_http(opening.encode("latin-1"))
    headers: Pairs = {}
    for line in lines:
        name, _, value = line.partition(":")
        add_pair(headers, name.lower(), value.strip(" \t\r"))
    return start, headers


def _not_http(first: bytes) -> Unreadable:
    """The bytes are not quoted, since another protocol may begin with a login."""
    return Unreadable("it is not HTTP" + ", but seems to be TLS" * first.startswith(b"\x16\x03"))


def _request(raw: bytes, start: re.Match[str], headers: Pairs, body: Body) -> Request:
    return Request(raw, *named(body.message(complete=True)), _closes(start[3], headers))


def _expects_continue(headers: Field) -> bool:
    return isinstance(headers, dict) and "100-continue" in words(headers, "expect")


def _closes(minor: str, headers: Pairs) -> bool:
    connection = words(headers, "connection")
    return "keep-alive" not in connection if minor == "0" else "close" in connection


def _length(headers: Pairs, default: int) -> Length:
    if codings := words(headers, "transfer-encoding"):
        if codings[-1] != "chunked" and default != _UNTIL_CLOSE:
            raise Unreadable("a request's Transfer-Encoding does not end with `chunked`")
        return None if codings[-1] == "chunked" else default
    if "content-length" not in headers:
        return default
    length, *others = {*words(headers, "content-length")} or {""}
    if others or not (length.isascii() and length.isdecimal() and len(length) < 19):
        raise Unreadable("a Content-Length is not one number")
    return int(length)


def _read_body(stream: Stream, length: Length, add: Callable[[bytes], object]) -> Reading[None]:
    if length is None:
        while size := _chunk_size((yield from stream.until(b"\n"))):
            yield from _read_body(stream, size, add)
            if (yield from stream.until(b"\n")).strip(b"\r\n"):
                raise Unreadable("a chunk is longer than it says")
        while (yield from stream.until(b"\n")).strip(b"\r\n"):  # trailers
            pass
    elif length == _UNTIL_CLOSE:
        try:
            while True:
                add((yield from stream.some()))
        except Ended:
            return
    else:
        while length:
            add(data := (yield from stream.some(length)))
            length -= len(data)


def _chunk_size(line: bytes) -> int:
    if not (size := _CHUNK_SIZE.fullmatch(line)):
        raise Unreadable("a chunk has no size")
    return int(size[1], 16)
