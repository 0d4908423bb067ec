"""A gRPC call on an HTTP/2 stream.

Its first message and the callee's first, with the status, are one exchange. Each further message is an exchange
of its own: one-way from the caller, pushed from the callee. A poll is no exchange unless it brings work.
"""

import hashlib
import re
from collections.abc import Iterator
from urllib.parse import unquote

from msgspec import json, structs

from cyberlab.model.messages import MAX_BUFFERED_BODY, MAX_RECORDED_BODY, Field, Message, Pairs, over_the_limit
from cyberlab.protocols import routine
from cyberlab.protocols.base import Item, Passed, Push, Reply, Unreadable
from cyberlab.protocols.http import protobuf
from cyberlab.protocols.http.body import decoded, request_body, words
from cyberlab.protocols.http.calls import Call, StreamRequest

_STATUSES = (
    *("OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS"),
    *("PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE"),
    *("UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"),
)
_FOR_HTTP = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    501: "UNIMPLEMENTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}

_READ = re.compile(r"WorkflowService/(Get|List|Describe|Count|Query|Poll)\w+|KV/Range|Watch/Watch")
"""gRPC does not say what a method does. These are Temporal's and etcd's."""
_LOGIN = re.compile(r"(?i)authenticat|log_?in|sign_?in|password|token|secret|credential|^Auth/")
"""Fields have no names on the wire, so a credential among them could not be recognised."""


class _Messages:
    """One side's messages, which may be cut into frames anywhere."""

    def __init__(self, headers: Pairs, *, is_secret: bool) -> None:
        self.count = 0
        self._codings = words(headers, "grpc-encoding")
        self._is_secret = is_secret
        self._data = bytearray()

    def add(self, data: bytes) -> Iterator[Message]:
        self._data += data
        while len(self._data) >= (end := 5 + int.from_bytes(self._data[1:5])):
            is_compressed, content = bool(self._data[0]), bytes(self._data[5:end])
            del self._data[:end]
            self.count += 1
            yield self._described(content, is_compressed=is_compressed)
        if len(self._data) > MAX_BUFFERED_BODY:
            raise Unreadable(f"a gRPC message was not read: {over_the_limit(MAX_BUFFERED_BODY)}")

    def _described(self, content: bytes, *, is_compressed: bool) -> Message:
        if self._is_secret:
            return Message("", {}, b"", len(content), "it may hold a credential", "0" * 64)
        try:
            plain = decoded(content, self._codings * is_compressed, MAX_RECORDED_BODY, complete=True)
            if len(plain) > MAX_RECORDED_BODY:
                raise ValueError(over_the_limit(MAX_RECORDED_BODY))
        except ValueError as error:
            return Message("", {}, b"", len(content), str(error), hashlib.sha256(content).hexdigest())
        return Message("", {}, json.encode(protobuf.shown(plain)), len(content))


class GrpcCall(Call):
    """Its head goes on at once, since no method runs without a message. That gives each call a lane."""

    def __init__(self, number: int, method: str, target: str, headers: Pairs) -> None:
        super().__init__(number)
        self._name = target.rpartition(".")[2].lstrip("/")
        self._fields = request_body(method, target, headers).message().fields
        self._is_poll = routine.GRPC_POLL.match(self._name) is not None
        self._is_routine = routine.GRPC.match(self._name) is not None
        self._writes = not (self._is_routine or _READ.fullmatch(self._name))
        self._sent = self._received = self._messages(headers)
        self._first: Message | None = None
        self._result = Message("", {})

    def sent(self, raw: bytes, data: bytes | None, *, ends: bool) -> Iterator[Item]:
        lane, before = 0 if data is None else self.number, self._sent.count
        messages = [*self._sent.add(data or b"")] or [Message("", {})] * (ends and not before)
        if self.request and ends and self._sent.count == 1:
            self.request.is_open = False
        if self._is_poll or not messages:
            self._first = self._first or next(iter(messages), None)
            yield Passed(raw, lane=lane)
            return
        for place, message in enumerate(messages):
            is_first = not (before or place or self.is_recorded)
            request = StreamRequest(
                b"" if place else raw,
                self._opening(message) if is_first else self._named(message, "message"),
                self._writes,
                continues=place > 0,
                is_one_way=not is_first or self.has_ended,
                is_open=not ends,
                is_routine=self._is_routine,
                lane=lane,
                stream=self.number,
                is_grpc=True,
                follows_a_head=self.status is not None,
            )
            if is_first:
                self.request, self.is_recorded = request, True
            yield request

    def received(self, raw: bytes, data: bytes | None, *, ends: bool) -> Iterator[Item]:
        if self._received is self._sent:
            self._received = self._messages(self.reply_headers)
        before, messages = self._received.count, [*self._received.add(data or b"")]
        self._tail = 0 if data else self._tail + len(raw)
        if self.request and messages and not before:
            self._result = messages.pop(0)
            if messages:  # the frame is the reply's, and the others in it share its fate
                yield Reply(self.request, raw, so_far=self._reply, may_stream=True)
                raw = b""
        for message in filter(_has_a_task, messages) if self._is_poll else messages:
            asked = self._opening(self._first) if self._is_poll else self._named(Message("", {}), "event")
            pushed = structs.replace(message, operation="MESSAGE", fields={"result": "MESSAGE"})
            yield Push(raw, asked, pushed, not raw, self._writes or self._is_poll, self._is_routine)
            raw = b""
        if self.request and ends:
            yield Reply(self.request, raw, self._reply(complete=True), tail=self._tail)
        elif self.request:
            yield Reply(
                self.request, raw, so_far=self._reply, may_stream=True, streams=self._received.count > 1
            )
        elif ends and not (self.is_recorded or self._is_poll):
            self.is_recorded = True
            yield Push(raw, self._opening(None), self._reply(complete=True), is_routine=self._is_routine)
        else:
            yield Passed(raw)

    def _messages(self, headers: Pairs) -> _Messages:
        return _Messages(headers, is_secret=_LOGIN.search(self._name) is not None)

    def _opening(self, message: Message | None) -> Message:
        return structs.replace(message or Message("", {}), operation=self._name, fields=self._fields)

    def _named(self, message: Message, kind: str) -> Message:
        return structs.replace(message, operation=f"{self._name} {kind}")

    def _reply(self, *, complete: bool = False) -> Message:
        return reply(self.status or 0, self.reply_headers, self._result, complete=complete)


def _has_a_task(message: Message) -> bool:
    """Its token is the first field."""
    return bool(message.unread) or message.body.startswith(b'{"1":')


def reply(status: int, headers: Pairs, content: Message, *, complete: bool = True) -> Message:
    code = str(headers.get("grpc-status", ""))
    result = dict(enumerate(_STATUSES)).get(int(code) if re.fullmatch("[0-9]{1,2}", code) else -1)
    result = result or ("UNKNOWN" if complete else "OPEN")
    fields: dict[str, Field] = {"status": status, "headers": {**headers}, "result": result}
    if "grpc-message" in headers:
        fields["error"] = unquote(str(headers["grpc-message"]))
    return structs.replace(content, operation=result, fields=fields, complete=complete)


def trailers_for(status: int) -> dict[str, str]:
    """Return gRPC's way to say what an HTTP status says."""
    name = "OK" if status < 300 else _FOR_HTTP.get(status, "UNKNOWN")
    return {"content-type": "application/grpc", "grpc-status": str(_STATUSES.index(name))}
