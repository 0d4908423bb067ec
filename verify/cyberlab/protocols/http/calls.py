"""What one HTTP/2 stream carries: a request and its reply."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from cyberlab.model.messages import Message, Pairs, add_pair, values_of
from cyberlab.protocols.base import Item, Passed, Push, Reply, Request
from cyberlab.protocols.http.body import Body, is_event_stream, reply_body, request_body, words
from cyberlab.protocols.http.operations import named

_MOST_KEPT = 16 * 1024
"""Flow control lets a caller send this much without hearing from the callee."""


@dataclass(slots=True, eq=False)
class StreamRequest(Request):
    stream: int = 0
    is_grpc: bool = False
    follows_a_head: bool = False
    """Whether the callee had begun its reply."""


class Call(ABC):
    """`sent` and `received` take a frame's bytes and its `data`, which is `None` if it carries headers."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.request: Request | None = None
        """The request that its reply answers, once that has been sent."""
        self.is_recorded = False
        self.has_ended = False
        """Whether the callee will send no more."""
        self.status: int | None = None
        self.reply_headers: Pairs = {}
        """With the trailers."""
        self._tail = 0

    def add_reply_headers(self, headers: Pairs) -> None:
        for name, values in headers.items():
            for value in values_of(values):
                add_pair(self.reply_headers, name, value)

    @abstractmethod
    def sent(self, raw: bytes, data: bytes | None, *, ends: bool) -> Iterator[Item]: ...

    @abstractmethod
    def received(self, raw: bytes, data: bytes | None, *, ends: bool) -> Iterator[Item]: ...


class HttpCall(Call):
    """One request with one body, and its reply."""

    def __init__(self, number: int, method: str, target: str, headers: Pairs) -> None:
        super().__init__(number)
        length = str(headers.get("content-length"))
        self._unsent = int(length[:18]) if length.isascii() and length.isdecimal() else math.inf
        self._is_kept_whole = self._unsent <= _MOST_KEPT and not words(headers, "expect")
        self._asked = request_body(method, target, headers)
        self._answer: Body | None = None

    def holds_back(self, data: bytes | None, *, from_the_start: bool) -> bool:
        """Say whether the callee should not get a frame until the request has ended.

        A small request is kept whole if no frame has gone on yet, which `from_the_start` says. Of any other,
        the last of the body is kept, since a callee may act on that without waiting for the stream's end.
        """
        return (from_the_start and self._is_kept_whole) or 0 < len(data or b"") == self._unsent

    def sent(self, raw: bytes, data: bytes | None, *, ends: bool) -> Iterator[Item]:
        self._asked.add(data or b"")
        self._unsent -= len(data or b"")
        if self.is_recorded or not ends:
            yield Passed(raw)
            return
        message, writes = named(self._asked.message(complete=True))
        self.is_recorded = True
        self.request = StreamRequest(
            raw, message, writes, stream=self.number, follows_a_head=self.status is not None
        )
        yield self.request

    def received(self, raw: bytes, data: bytes | None, *, ends: bool) -> Iterator[Item]:
        body = self._answer = self._answer or reply_body(self.status or 0, self.reply_headers)
        body.add(data or b"")
        self._tail = 0 if data else self._tail + len(raw)
        if self.request and ends:
            yield Reply(self.request, raw, body.message(complete=True), tail=self._tail)
        elif self.request:
            streams = is_event_stream(self.reply_headers)
            yield Reply(self.request, raw, so_far=body.message, may_stream=True, streams=streams)
        elif ends and (asked := self.unfinished()):  # the callee did not wait for the rest of the request
            self.is_recorded = True
            yield Push(raw, asked, body.message(complete=True))
        else:
            yield Passed(raw)

    def unfinished(self) -> Message | None:
        """Describe a request of which the callee has a part that it may have acted on."""
        return None if self.is_recorded else self._asked.message()
