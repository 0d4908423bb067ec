"""What a protocol gives the proxy.

A codec reads one connection. Its two generators read the caller's bytes and the callee's, as if the bytes were
all there, and yield what they find. A protocol of lines needs no more than this:

    def read_caller(self, stream):
        while True:
            line = yield from stream.until(b"\\n")
            yield Request(stream.take(), Message(line.split()[0].decode(), {}, line))

    def read_callee(self, stream):
        while True:
            line = yield from stream.until(b"\\n")
            yield Reply(self.waiting.popleft(), stream.take(), Message("reply", {}, line))

Every byte that is read must be taken and yielded, so that without a fault the bytes pass unchanged. The one
exception is a request that its caller never finishes: the callee gets none of it.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

import msgspec

from cyberlab.model.faults import Fault, Traits
from cyberlab.model.messages import MAX_BUFFERED_BODY, Field, Message

T = TypeVar("T")
TransactionPart = Literal["opens", "is_queued", "ends"]


@dataclass(slots=True, eq=False)
class Request:
    """A whole request, which starts an exchange."""

    raw: bytes
    message: Message
    writes: bool = True
    """False only if the protocol says that it changes nothing."""
    closes: bool = False
    """Whether the caller expects the connection to close after the reply."""
    continues: bool = False
    """Whether it is the rest of the request before it. It then shares that one's fate, and meets no fault."""
    is_one_way: bool = False
    """Whether no reply will come."""
    is_open: bool = False
    """Whether more of its call is to follow, so that the callee may wait for that before it answers."""
    is_routine: bool = False
    """Whether it comes on a timer, as a heartbeat does."""
    in_transaction: TransactionPart | None = None
    """Schedules leave out one that opens or is queued, since a fault on the next does the same."""
    lane: int = 0
    """On a multiplexed connection: if it is not 0, the bytes of other lanes may overtake these."""


@dataclass(slots=True)
class Reply:
    """The next bytes of a reply. The last part has the whole `message`."""

    request: Request
    raw: bytes
    message: Message | None = None
    so_far: Callable[[], Message] | None = None
    """Describes a reply that has begun and not ended."""
    may_stream: bool = False
    """Whether nothing says how long it is, so that it may never end."""
    streams: bool = False
    """Whether it says that it is a stream."""
    closes: bool = False
    """Whether the connection ends with it."""
    tail: int = 0
    """For the last part: how many of the whole reply's bytes come after its body."""


@dataclass(slots=True)
class Passed:
    """Bytes that belong to no exchange, such as a handshake. They go on as they are."""

    raw: bytes
    awaits: Request | None = None
    """For bytes that the callee answers: what the codec is to find in `waiting` then."""
    cancels: Request | None = None
    """For bytes with which the caller gives up on a request."""
    lane: int = 0


@dataclass(slots=True)
class Push:
    """What a callee sends of its own accord, or to a poll: an exchange that it has applied already."""

    raw: bytes
    request: Message
    """Names it."""
    reply: Message
    continues: bool = False
    """Whether it is the rest of the reply before it, and so meets no fault."""
    writes: bool = True
    is_routine: bool = False


@dataclass(slots=True)
class Substitute:
    """A request that the callee gets in place of the caller's, so that it refuses and knows that it has."""

    request: Request
    """Its reply goes to the caller."""
    reply: Message
    """Describes that reply."""


@dataclass(slots=True)
class Answer:
    """Bytes with which the proxy itself answers the caller, such as `100 Continue`."""

    raw: bytes


class Unreadable(Exception):
    """Raised by a reader that cannot go on. The rest of the connection passes unread, in both directions."""


class Ended(Exception):
    """Raised in a reader that wants more bytes from a side that has closed."""


Item = Request | Reply | Push | Passed | Answer | Unreadable
Reading = Generator[Item | None, None, T]
"""A generator that yields `None` when it must wait for more bytes."""


def json_message(
    operation: str, fields: dict[str, Field], data: object, size: int, *, complete: bool = True
) -> Message:
    """Describe a message whose content checks are to read as `json`."""
    return Message(operation, fields, msgspec.json.encode(data), size, complete=complete)


def text_of(data: bytes) -> str:
    """Bytes that are not UTF-8 stay visible, as escapes."""
    return data.decode(errors="backslashreplace")


class Stream:
    """One side's bytes. Reading moves past them, and `take` hands over what has been read."""

    def __init__(self) -> None:
        self.has_ended = False
        self.is_unreadable = False
        self._data = bytearray()
        self._position = 0

    def add(self, data: bytes) -> None:
        self._data += data
        self.has_ended = not data

    @property
    def unread(self) -> int:
        """How many bytes have arrived and are still to be read."""
        return len(self._data) - self._position

    def peek(self, most: int) -> bytes:
        return bytes(self._data[self._position : self._position + most])

    def take(self, *, everything: bool = False) -> bytes:
        end = len(self._data) if everything else self._position
        taken, self._position = bytes(self._data[:end]), 0
        del self._data[:end]
        return taken

    def more(self) -> Reading[None]:
        """Wait until further bytes have arrived."""
        if self.has_ended:
            raise Ended
        if len(self._data) > MAX_BUFFERED_BODY + (1 << 20):
            raise Unreadable(f"a message is over the limit of {MAX_BUFFERED_BODY >> 20} MiB")
        before = self.unread
        yield None
        if self.unread == before:
            raise Ended

    def any(self) -> Reading[None]:
        """Wait until there is a byte to read."""
        if not self.unread:
            yield from self.more()

    def ahead(self, size: int) -> Reading[bytes]:
        """Wait for so many bytes, and do not move past them."""
        while self.unread < size:
            yield from self.more()
        return self.peek(size)

    def exactly(self, size: int) -> Reading[bytes]:
        while len(self._data) - self._position < size:
            yield from self.more()
        return self._read(self._position + size)

    def begins_with(self, start: bytes) -> Reading[bool]:
        """Answer as soon as a byte differs, and do not move past any."""
        while (seen := self.peek(len(start))) != start and start.startswith(seen) and not self.has_ended:
            yield None
        return seen == start

    def some(self, most: int = MAX_BUFFERED_BODY) -> Reading[bytes]:
        yield from self.any()
        return self._read(min(self._position + most, len(self._data)))

    def until(self, end: bytes, limit: int = 64 * 1024) -> Reading[bytes]:
        """Read up to and including `end`."""
        searched = 0
        while (found := self._data.find(end, self._position + searched, self._position + limit)) < 0:
            if self.unread >= limit:
                raise Unreadable(f"a line is over the limit of {limit >> 10} KiB")
            searched = max(self.unread - len(end) + 1, 0)
            yield from self.more()
        return self._read(found + len(end))

    def _read(self, end: int) -> bytes:
        start, self._position = self._position, end
        return bytes(self._data[start:end])


class Codec(ABC):
    def __init__(self) -> None:
        self.waiting: deque[Request] = deque()
        """The requests that the callee was given and has not answered, oldest first."""
        self.switched_to: Protocol | None = None
        """What the connection speaks since an upgrade."""
        self._caller, self._callee = Stream(), Stream()
        self._requests = self.read_caller(self._caller)
        self._replies = self.read_callee(self._callee)

    @abstractmethod
    def read_caller(self, stream: Stream) -> Reading[None]: ...

    @abstractmethod
    def read_callee(self, stream: Stream) -> Reading[None]: ...

    def delivered(self, request: Request) -> None:
        """Learn that a request was given to the callee. A fault may have kept others from it."""
        self.waiting.append(request)

    def from_caller(self, data: bytes) -> list[Item]:
        """Take the caller's next bytes. No bytes mean that it has closed."""
        return self._feed(self._requests, self._caller, data)

    def from_callee(self, data: bytes) -> list[Item]:
        items = self._feed(self._replies, self._callee, data)
        if not data and (rest := self._callee.take(everything=True)):
            items.append(Passed(rest))
        return items

    def stop_reading(self, *, caller: bool) -> bytes:
        """Pass one side unread from now on, and hand over the part of a message that was kept back."""
        stream = self._caller if caller else self._callee
        stream.is_unreadable = True
        return stream.take(everything=True)

    def reconnect(self) -> None:
        """Forget the callee's side, because the next request goes on a new connection."""
        self.waiting.clear()
        self._callee = Stream()
        self._replies = self.read_callee(self._callee)

    def _feed(self, reader: Reading[None], stream: Stream, data: bytes) -> list[Item]:
        stream.add(data)
        items: list[Item] = []
        try:
            while not stream.is_unreadable and (item := next(reader, None)) is not None:
                items.append(item)
        except Ended:
            pass
        except Unreadable as reason:
            stream.is_unreadable = True
            items.append(reason)
        if stream.is_unreadable and (rest := stream.take(everything=True)):
            items.append(Passed(rest))
        return items


@dataclass(frozen=True)
class Protocol:
    scheme: str
    """For the URLs of a service and of the links to it."""
    codec: Callable[[], Codec]
    traits: Traits = Traits.SESSION
    respond: Callable[[Request, Fault], Reply | Substitute] | None = None
    """With `HAS_ERROR`: makes the reply that a fault gives in the callee's place. A `Reply` ends a session."""
    begins: bytes | None = None
    """A pattern for a caller's first bytes, by which a link with another protocol can name this one."""
    unrecorded: str | None = None
    """A pattern for the operations that belong to no exchange, so that no check can find them absent."""
    alpn: str | None = None
    """What to ask the callee for under TLS."""
    name: str = ""
    """That of its module, which `protocols.named` fills in."""

    @cached_property
    def has_sessions(self) -> bool:
        return Traits.SESSION in self.traits

    @cached_property
    def is_multiplexed(self) -> bool:
        return Traits.MULTIPLEXED in self.traits
