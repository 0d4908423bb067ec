"""AMQP 0-9-1, as RabbitMQ speaks it.

A publish is an exchange, which the broker answers only on a channel with confirms. Acknowledgements are
one-way, and deliveries are pushed. Logging in, declaring, binding, subscribing, heartbeats and a `basic.get`
that finds nothing belong to no exchange.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

from pamqp import commands, frame
from pamqp.base import Frame
from pamqp.exceptions import PAMQPException
from pamqp.header import ContentHeader

from cyberlab.model.faults import Fault, Traits
from cyberlab.model.messages import MAX_BUFFERED_BODY, Field, Message, over_the_limit
from cyberlab.protocols import routine
from cyberlab.protocols.base import (
    Codec,
    Item,
    Passed,
    Protocol,
    Push,
    Reading,
    Reply,
    Request,
    Stream,
    Unreadable,
    json_message,
    text_of,
)

_PREFACE = b"AMQP\0\0\x09\x01"
_METHOD, _HEADER, _BODY, _HEARTBEAT = 1, 2, 3, 8
_WITH_CONTENT = {"basic.publish", "basic.deliver", "basic.get-ok", "basic.return"}
_ONE_WAY = {"basic.ack", "basic.nack", "basic.reject"}
_ANSWERED = {"queue.delete", "queue.purge", "queue.unbind", "exchange.delete", "exchange.unbind"}
_ANSWERED |= {"tx.commit", "tx.rollback"}
_UNRECORDED = (
    r"(connection|channel|confirm)\..*|\w+\.(declare|bind)|basic\.(qos|consume|cancel|recover)|tx\.select"
)


class _Command(NamedTuple):
    """A method, with its content if it has any."""

    name: str
    arguments: dict[str, Any]
    properties: dict[str, Any] = {}  # noqa: RUF012
    body: bytes = b""


@dataclass(slots=True, eq=False)
class _Request(Request):
    channel: int = 0
    is_publish: bool = False


@dataclass
class _Channel:
    confirms: bool = False
    published: int = 0
    unconfirmed: dict[int, Request] = field(default_factory=dict)
    asked: Request | None = None
    polled: str = ""
    """The queue of the latest `basic.get`."""
    routine: set[int] = field(default_factory=set)
    """The tags of routine deliveries, whose acknowledgements are routine too."""


class AmqpCodec(Codec):
    def __init__(self) -> None:
        self._channels: dict[int, _Channel] = defaultdict(_Channel)
        super().__init__()

    def read_caller(self, stream: Stream) -> Reading[None]:
        yield from stream.any()
        if not (yield from stream.begins_with(_PREFACE)):
            raise Unreadable("it is not AMQP 0-9-1")
        yield from stream.exactly(len(_PREFACE))
        yield Passed(stream.take())
        commands = _Commands()
        while True:
            number, command = yield from commands.read(stream)
            yield self._sent(number, command, stream.take()) if command else Passed(stream.take())

    def read_callee(self, stream: Stream) -> Reading[None]:
        commands = _Commands()
        while True:
            number, command = yield from commands.read(stream)
            yield from self._received(number, command, stream.take()) if command else [Passed(stream.take())]

    def delivered(self, request: Request) -> None:
        assert isinstance(request, _Request)
        channel = self._channels[request.channel]
        if request.is_publish and not request.is_one_way:
            channel.published += 1
            channel.unconfirmed[channel.published] = request
        elif not request.is_one_way:
            channel.asked = request

    def _sent(self, number: int, command: _Command, raw: bytes) -> Item:
        name, arguments = command.name, command.arguments
        if name == "channel.open":
            self._channels[number] = _Channel()
        channel = self._channels[number]
        channel.confirms |= name == "confirm.select"
        if name == "basic.get":
            channel.polled = arguments["queue"]
        if name == "basic.publish":
            message, is_routine = _content(command, name), _is_routine(command)
            return _Request(
                raw,
                message,
                is_one_way=not channel.confirms,
                is_routine=is_routine,
                channel=number,
                is_publish=True,
            )
        if name not in _ONE_WAY | _ANSWERED:
            return Passed(raw)
        is_routine = arguments.get("delivery_tag") in channel.routine
        channel.routine.discard(arguments.get("delivery_tag", 0))
        subject = arguments.get("queue") or arguments.get("exchange") or ""
        message = json_message(f"{name} {subject}".strip(), {}, _plain(arguments), len(raw))
        is_one_way = name in _ONE_WAY or arguments.get("nowait", False)
        return _Request(raw, message, is_one_way=is_one_way, is_routine=is_routine, channel=number)

    def _received(self, number: int, command: _Command, raw: bytes) -> Iterator[Item]:
        name, arguments, channel = command.name, command.arguments, self._channels[number]
        if name in _WITH_CONTENT:
            is_routine = _is_routine(command)
            if is_routine and "delivery_tag" in arguments:
                channel.routine.add(arguments["delivery_tag"])
            pushed = _content(command, name, result=name)
            operation = f"basic.get {channel.polled}" if name == "basic.get-ok" else pushed.operation
            yield Push(raw, Message(operation, {}), pushed, is_routine=is_routine)
            return
        answered: list[Request] = []
        if name in ("basic.ack", "basic.nack"):
            tags = [last := arguments["delivery_tag"]]
            if arguments["multiple"]:
                tags = [*takewhile(lambda tag: tag <= last or not last, channel.unconfirmed)]
            answered = [channel.unconfirmed.pop(tag) for tag in tags if tag in channel.unconfirmed]
        elif name.removesuffix("-ok") in _ANSWERED and channel.asked:
            answered, channel.asked = [channel.asked], None
        elif name in ("channel.close", "connection.close"):
            for closed in [channel] if number else self._channels.values():
                answered += [*closed.unconfirmed.values(), *filter(None, [closed.asked])]
                closed.unconfirmed, closed.asked = {}, None
        yield from (Reply(request, b"") for request in answered)  # a fault on any of them withholds the bytes
        yield Passed(raw)
        yield from (Reply(request, b"", _outcome(name, arguments)) for request in answered)


class _Commands:
    """Puts one side's commands together. The frames of different channels may be mixed."""

    def __init__(self) -> None:
        self._begun: dict[int, tuple[_Command, int | None, bytearray]] = {}

    def read(self, stream: Stream) -> Reading[tuple[int, _Command | None]]:
        """Read a frame. A peer acts on no command before its last one."""
        kind, channel, size = struct.unpack("!BHI", (yield from stream.ahead(7)))
        if kind not in (_METHOD, _HEADER, _BODY, _HEARTBEAT):
            raise Unreadable("it is not AMQP 0-9-1")
        raw = yield from stream.exactly(size + 8)
        if kind == _METHOD:
            command = _command(raw)
            if command.name not in _WITH_CONTENT:
                return channel, command
            self._begun[channel] = command, None, bytearray()
        elif kind != _HEARTBEAT and channel in self._begun:
            command, length, body = self._begun.pop(channel)
            if kind == _BODY:
                body += raw[7:-1]
            elif isinstance(header := _parsed(raw), ContentHeader):
                command, length = command._replace(properties=dict(header.properties)), header.body_size
            if length is not None and len(body) >= length:
                return channel, command._replace(body=bytes(body))
            if len(body) > MAX_BUFFERED_BODY:
                raise Unreadable(f"a message was not read: {over_the_limit(MAX_BUFFERED_BODY)}")
            self._begun[channel] = command, length, body
        return channel, None


def _parsed(raw: bytes) -> object:
    try:
        return frame.unmarshal(raw)[2]
    except (PAMQPException, ValueError, ArithmeticError, LookupError, OSError, RecursionError, struct.error):
        raise Unreadable("it is not AMQP 0-9-1") from None


def _command(raw: bytes) -> _Command:
    if raw[7:9] == b"\0\x0a" and raw[9:11] != b"\0\x32":  # the login is not looked into
        return _Command("connection", {})
    method = _parsed(raw)
    assert isinstance(method, Frame)
    return _Command(method.name.lower().replace("ok", "-ok"), dict(method))


def _content(command: _Command, name: str, **more: Field) -> Message:
    """Its `headers` are the message's own, beside its properties."""
    arguments, properties = command.arguments, {**command.properties}
    headers = {**(properties.pop("headers", None) or {}), **properties}
    fields: dict[str, Field] = {
        "exchange_name": arguments["exchange"],
        "routing_key": arguments["routing_key"],
        "headers": {key: str(_plain(value)) for key, value in headers.items() if value not in (None, "")},
        **{key: arguments[key] for key in ("delivery_tag", "redelivered") if key in arguments},
    }
    route = "/".join(filter(None, [arguments["exchange"], arguments["routing_key"]]))
    return Message(f"{name} {route}".strip(), fields | more, command.body, len(command.body))


def _is_routine(command: _Command) -> bool:
    return routine.AMQP_EXCHANGE.match(command.arguments["exchange"]) is not None


def _outcome(name: str, arguments: dict[str, Any]) -> Message:
    error = (
        {"error": f"{arguments['reply_code']} {arguments['reply_text']}"} if "reply_code" in arguments else {}
    )
    return json_message(name, {"result": name, **error}, _plain(arguments), 0)


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items() if key != "ticket"}
    if isinstance(value, list):
        return [*map(_plain, value)]
    if isinstance(value, bytes | bytearray):
        return text_of(bytes(value))
    return value if isinstance(value, int | str | None) else str(value)


def _respond(request: Request, fault: Fault) -> Reply:
    """The broker closes the connection, as one that is shutting down does."""
    close = commands.Connection.Close(320, "CONNECTION_FORCED - broker forced connection closure", 0, 0)
    return Reply(request, frame.marshal(close, 0), _outcome("connection.close", dict(close)))


PROTOCOL = Protocol(
    "amqp",
    AmqpCodec,
    Traits.SESSION | Traits.MULTIPLEXED | Traits.HAS_ERROR,
    _respond,
    begins=b"AMQP",
    unrecorded=_UNRECORDED,
)
