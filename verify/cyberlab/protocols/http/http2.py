"""Finds the calls in an HTTP/2 connection, and leaves its frames as they are.

Header compression and flow control make it a session: a header block cannot be dropped, or overtake another.
So a fault that loses a message ends the connection, as the loss of a packet would.
"""

import hpack
from hyperframe import frame as frames
from hyperframe.exceptions import HyperframeError

from cyberlab.model.faults import Fault, Traits
from cyberlab.model.messages import Message, Pairs, add_pair
from cyberlab.protocols.base import Ended, Passed, Protocol, Push, Reading, Reply, Request, Stream, Unreadable
from cyberlab.protocols.http import grpc
from cyberlab.protocols.http.body import reply_body
from cyberlab.protocols.http.calls import Call, HttpCall, StreamRequest
from cyberlab.protocols.http.codec import HttpCodec
from cyberlab.protocols.http.composing import described

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_HEAD = 9
_FRAME_SIZE = 16 * 1024
_REMEMBERED = 64
_MAX_HEADERS = 1 << 20
_WITH_HEADERS = (frames.HeadersFrame, frames.PushPromiseFrame)


class Http2:
    def __init__(self, upgraded_by: Request | None = None) -> None:
        self._calls: dict[int, Call] = {}
        self._answered: dict[int, Request] = {}
        """The latest requests whose replies have ended. A fault may still keep those from the caller."""
        self._latest = 0
        if upgraded_by:
            call = self._open(1, {":method": "GET"})
            call.request, call.is_recorded = upgraded_by, True

    def read_caller(self, stream: Stream) -> Reading[None]:
        yield from stream.any()
        if not (yield from stream.begins_with(_PREFACE)):
            raise Unreadable("it is not HTTP/2")
        yield from stream.exactly(len(_PREFACE))
        yield Passed(stream.take())
        try:
            if (yield from stream.ahead(4))[3] != frames.SettingsFrame.type:
                raise Unreadable("it is not HTTP/2")
            yield from self._read_requests(stream)
        except Ended:
            yield Passed(stream.take())
            for call in [*self._calls.values()]:
                yield from _unfinished(call)
            raise

    def _read_requests(self, stream: Stream) -> Reading[None]:
        decoder, kept = _decoder(), 0
        while True:
            if kept and _stream_of((yield from stream.ahead(_HEAD))) not in (0, kept):
                yield Passed(stream.take())
                kept = 0
            frame, headers = yield from _read_frame(stream, decoder)
            number, ends = frame.stream_id, "END_STREAM" in frame.flags
            is_new = headers is not None and number > self._latest
            call = self._open(number, headers or {}) if is_new else self._calls.get(number)
            if call and isinstance(frame, frames.RstStreamFrame):
                del self._calls[number]
                yield from _unfinished(call)
                lane, kept = call.request.lane if call.request else 0, 0
                yield Passed(stream.take(), cancels=call.request, lane=lane)
            elif call and isinstance(frame, frames.HeadersFrame | frames.DataFrame):
                data = frame.data if headers is None else None
                keeps = isinstance(call, HttpCall) and call.holds_back(data, from_the_start=is_new or kept > 0)
                kept = number if keeps and not ends else 0
                yield from call.sent(b"" if kept else stream.take(), data, ends=ends)
                if ends and call.has_ended:
                    self._calls.pop(number, None)
            elif isinstance(frame, frames.RstStreamFrame):
                kept = 0
                yield Passed(stream.take(), cancels=self._answered.pop(number, None))
            elif not kept:
                yield Passed(stream.take())

    def read_callee(self, stream: Stream) -> Reading[None]:
        decoder = _decoder()
        while True:
            frame, headers = yield from _read_frame(stream, decoder)
            call, raw, ends = self._calls.get(frame.stream_id), stream.take(), "END_STREAM" in frame.flags
            is_reset = isinstance(frame, frames.RstStreamFrame)
            status = _status(headers)
            if not call or call.has_ended or 100 <= status < 200:
                yield Passed(raw)
            elif isinstance(frame, frames.RstStreamFrame):
                yield from _reset(call, raw, frame.error_code)
            elif isinstance(frame, frames.HeadersFrame | frames.DataFrame):
                call.status = call.status or status
                call.add_reply_headers(headers or {})
                yield from call.received(raw, frame.data if headers is None else None, ends=ends)
            else:
                yield Passed(raw)
            if call and (ends or is_reset):
                self._end(call, is_reset=is_reset)

    def _open(self, number: int, headers: Pairs) -> Call:
        method, target = str(headers.pop(":method", "")), str(headers.pop(":path", ""))
        if method == "CONNECT":
            raise Unreadable("an HTTP/2 stream has turned to a tunnel")
        if authority := headers.pop(":authority", None):
            headers["host"] = authority
        headers.pop(":scheme", None)
        is_grpc = str(headers.get("content-type")).partition("+")[0] == "application/grpc"
        self._calls[number] = call = (grpc.GrpcCall if is_grpc else HttpCall)(number, method, target, headers)
        self._latest = number
        return call

    def _end(self, call: Call, *, is_reset: bool) -> None:
        call.has_ended = True
        if call.request:
            call.request.is_one_way = True  # for one that a fault still holds
            self._answered[call.number] = call.request
            if len(self._answered) > _REMEMBERED:
                del self._answered[next(iter(self._answered))]
        if is_reset or call.is_recorded or isinstance(call, grpc.GrpcCall):
            self._calls.pop(call.number, None)


def respond(request: Request, fault: Fault) -> Reply:
    """The headers leave the compression's state alone. The callee then goes away, as one that is draining.

    A caller must get `SETTINGS` before anything else, and the callee's may not have come yet.
    """
    assert isinstance(request, StreamRequest)
    status, given, body = described(request, fault)
    headers = {name.lower(): value for name, value in given.items()}
    if request.is_grpc:
        status, headers, body = 200, headers | grpc.trailers_for(status) | _own_status(headers), b""
        message = grpc.reply(status, {**headers}, Message("", {}))
    else:
        (content := reply_body(status, {**headers})).add(body)
        message = content.message(complete=True)
    fields = ({} if request.follows_a_head else {":status": str(status)}) | headers
    block = hpack.Encoder().encode([hpack.NeverIndexedHeaderTuple(*field) for field in fields.items()])
    parts = [frames.SettingsFrame(), frames.HeadersFrame(request.stream, block, flags=["END_HEADERS"])]
    parts += (
        frames.DataFrame(request.stream, body[at : at + _FRAME_SIZE]) for at in range(0, len(body), _FRAME_SIZE)
    )
    parts[-1].flags.add("END_STREAM")
    parts.append(frames.GoAwayFrame(0, last_stream_id=2**31 - 1))
    return Reply(request, b"".join(part.serialize() for part in parts), message)


def _own_status(headers: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name == "grpc-status"}


def _unfinished(call: Call) -> Reading[None]:
    if isinstance(call, HttpCall) and (message := call.unfinished()):
        call.is_recorded = True
        yield Request(b"", message, continues=True, is_one_way=True)


def _reset(call: Call, raw: bytes, code: int) -> Reading[None]:
    if call.request:
        message = Message("RESET", {"result": "RESET", "error": f"RST_STREAM {code}"}, complete=False)
        yield Reply(call.request, raw, message)
    elif isinstance(call, HttpCall) and (asked := call.unfinished()):
        yield Push(raw, asked, Message("RESET", {"result": "RESET"}, complete=False))
    else:
        yield Passed(raw)


def _status(headers: Pairs | None) -> int:
    status = str(headers.pop(":status", "")) if headers else ""
    return int(status) if len(status) == 3 and status.isascii() and status.isdecimal() else 0


def _decoder() -> hpack.Decoder:
    """The peers hold each other to their limits."""
    decoder = hpack.Decoder(_MAX_HEADERS)
    decoder.max_allowed_table_size = 2**32
    return decoder


def _stream_of(head: bytes) -> int:
    return int.from_bytes(head[5:]) & 2**31 - 1


def _read_frame(stream: Stream, decoder: hpack.Decoder) -> Reading[tuple[frames.Frame, Pairs | None]]:
    """A header block is read whole, with its continuations."""
    try:
        frame = last = yield from _read_one(stream)
        if not isinstance(frame, _WITH_HEADERS):
            return frame, None
        block = bytearray(frame.data)
        while "END_HEADERS" not in last.flags:
            if not isinstance(last := (yield from _read_one(stream)), frames.ContinuationFrame):
                raise Unreadable("it is not HTTP/2")
            block += last.data
        headers: Pairs = {}
        for name, value in decoder.decode(bytes(block), raw=True):
            add_pair(headers, bytes(name).decode("latin-1"), bytes(value).decode("latin-1"))
    except (HyperframeError, hpack.HPACKError):
        raise Unreadable("it is not HTTP/2") from None
    return frame, headers if isinstance(frame, frames.HeadersFrame) else None


def _read_one(stream: Stream) -> Reading[frames.Frame]:
    frame, size = frames.Frame.parse_frame_header(memoryview((yield from stream.ahead(_HEAD))))
    frame.parse_body(memoryview((yield from stream.exactly(_HEAD + size)))[_HEAD:])
    return frame


_TRAITS = Traits.SESSION | Traits.MULTIPLEXED | Traits.HAS_ERROR | Traits.HAS_STATUS
PROTOCOL = Protocol("http", HttpCodec, _TRAITS, respond, alpn="h2")
