"""Redis, in RESP2 and RESP3. A command is an exchange, whose body is its words as a JSON list.

Handshakes and pings belong to no exchange. Nor does a pop or a stream read that finds nothing; one that brings
work is pushed by the callee, as a published message is.
"""

import re
from dataclasses import dataclass

from cyberlab.model.faults import Fault, Traits
from cyberlab.model.messages import Message
from cyberlab.protocols import routine
from cyberlab.protocols.base import (
    Codec,
    Passed,
    Protocol,
    Push,
    Reading,
    Reply,
    Request,
    Stream,
    Substitute,
    TransactionPart,
    Unreadable,
    json_message,
    text_of,
)

Value = None | bool | int | str | list["Value"] | dict[str, "Value"]

_MAX_DEPTH = 32
_NUMBER = re.compile(rb"[-+]?[0-9]{1,19}")
_CONTROL = re.compile(r"[\0-\x1f\x7f]")
_HOUSEKEEPING = {
    "AUTH",
    "CLIENT",
    "COMMAND",
    "ECHO",
    "HELLO",
    "INFO",
    "PING",
    "QUIT",
    "READONLY",
    "RESET",
    "SCRIPT",
    "SELECT",
}
_SUBSCRIPTION = re.compile(r"[PS]?(UN)?SUBSCRIBE", re.IGNORECASE)
_POLL = re.compile(r"B?([LR]POP|LMOVE|RPOPLPUSH|[LZ]MPOP|ZPOP(MIN|MAX))|SPOP|XREAD(GROUP)?")
_READ = re.compile(
    r"M?GET|GETRANGE|EXISTS|TYPE|P?TTL|STRLEN|KEYS|[HSZ]?SCAN|DBSIZE|TIME|(UN)?WATCH|MULTI|DISCARD"
    r"|H(M?GET|GETALL|KEYS|VALS|LEN|EXISTS)|L(LEN|RANGE|INDEX|POS)|S(MEMBERS|M?ISMEMBER|CARD)"
    r"|Z(CARD|COUNT|M?SCORE|(REV)?RANK|(REV)?RANGE(BYSCORE|BYLEX)?)|X(LEN|(REV)?RANGE|PENDING|INFO)"
)
_PARTS: dict[str, TransactionPart] = {"MULTI": "opens", "EXEC": "ends", "DISCARD": "ends"}
_BUSY = "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."


@dataclass(slots=True, eq=False)
class _Command(Request):
    name: str = ""
    is_exchange: bool = True
    is_poll: bool = False
    error: bytes | None = None
    """What the caller gets in place of the callee's reply."""


@dataclass(slots=True)
class _Error:
    text: str


class RedisCodec(Codec):
    def read_caller(self, stream: Stream) -> Reading[None]:
        in_transaction = False
        while True:
            words = yield from _read_command(stream)
            if not words:
                yield Passed(stream.take())
                continue
            name = words[0].upper()
            stops_replies = name == "CLIENT" and "".join(words[1:2]).upper() == "REPLY"
            if stops_replies or name in ("MONITOR", "SYNC", "PSYNC"):
                raise Unreadable(f"after {name}, replies no longer follow commands")
            is_poll = not in_transaction and _POLL.fullmatch(name) is not None
            is_exchange = not (is_poll or name in _HOUSEKEEPING or _SUBSCRIPTION.fullmatch(name))
            raw, key = stream.take(), _key_of(name, words)
            command = _Command(
                raw,
                json_message(_operation(name, key), {"command": name}, words, len(raw)),
                writes=not _READ.fullmatch(name),
                is_routine=_is_routine("QUEUED " * in_transaction + name, key, *words[2:3]),
                in_transaction=_PARTS.get(name, "is_queued" if in_transaction else None),
                name=name,
                is_exchange=is_exchange,
                is_poll=is_poll,
            )
            in_transaction = name == "MULTI" or (in_transaction and name not in ("EXEC", "DISCARD", "RESET"))
            yield command if is_exchange else Passed(raw, awaits=command)

    def read_callee(self, stream: Stream) -> Reading[None]:
        is_subscribed = False
        while True:
            yield from stream.any()
            is_push = stream.peek(1) == b">"
            value, raw = (yield from _read_value(stream)), stream.take()
            asked = self.waiting[0] if self.waiting else None
            assert asked is None or isinstance(asked, _Command)
            subscribes = asked is not None and _SUBSCRIPTION.fullmatch(asked.name) is not None
            kind = str(value[0]) if isinstance(value, list) and value else ""
            if (
                isinstance(value, list)
                and (is_push or is_subscribed or subscribes)
                and _SUBSCRIPTION.fullmatch(kind)
            ):
                is_subscribed = raw.startswith(b"*") and bool(value[-1])
                if asked and asked.name == kind.upper():
                    self.waiting.popleft()
                yield Passed(raw)
            elif isinstance(value, list) and (is_push or (is_subscribed and kind.endswith("message"))):
                channel = value[-2] if kind.endswith("message") and value[2:] else ""
                yield Push(
                    raw,
                    Message(_operation(kind.upper(), str(channel)), {"command": kind.upper()}),
                    _reply(value, raw),
                    is_routine=_is_routine("MESSAGE", str(channel)),
                )
            elif asked:
                self.waiting.popleft()
                is_subscribed &= asked.name != "RESET"
                yield _answer(asked, value, raw)
            else:  # such as the error with which the server turns a connection away
                yield Passed(raw)


def _answer(asked: _Command, value: Value | _Error, raw: bytes) -> Reply | Push | Passed:
    if asked.is_exchange:
        return Reply(asked, raw, _reply(value, raw))
    if asked.is_poll and value not in (None, [], {}) and not isinstance(value, _Error):
        return Push(raw, asked.message, _reply(value, raw), is_routine=asked.is_routine)
    return Passed(asked.error or raw)


def _reply(value: Value | _Error, raw: bytes) -> Message:
    if isinstance(value, _Error):
        result = value.text.partition(" ")[0]
        return json_message(result, {"result": result, "error": value.text}, None, len(raw))
    return json_message("OK", {"result": "OK"}, value, len(raw))


def _is_routine(*words: str) -> bool:
    return routine.REDIS.match(" ".join(word[:200] for word in words)) is not None


def _operation(name: str, key: str) -> str:
    """A control character, which some queues have in their keys, reads as a dot."""
    return _CONTROL.sub(".", f"{name} {key}"[:200]).strip()


def _key_of(name: str, words: list[str]) -> str:
    if name.startswith(("EVAL", "FCALL")):
        return words[3] if words[3:] and words[2] != "0" else ""
    if name.startswith("XREAD"):
        streams = (place for place, word in enumerate(words[:-1]) if word.upper() == "STREAMS")
        return words[next(streams, -1) + 1]
    place = 3 if name in ("BLMPOP", "BZMPOP") else 2 if name in ("LMPOP", "ZMPOP") else 1
    return "".join(words[place : place + 1])


def _read_command(stream: Stream) -> Reading[list[str]]:
    yield from stream.any()
    if stream.peek(1) == b"*":
        words = yield from _read_value(stream)
        if words is not None and not (isinstance(words, list) and all(isinstance(word, str) for word in words)):
            raise Unreadable("it is not Redis")
        return [*map(str, words or ())]
    if not re.match(rb"[A-Za-z\s]", stream.peek(1)):
        raise Unreadable("it is not Redis")
    if re.search(rb" HTTP/\d\.\d\s*\Z", line := (yield from stream.until(b"\n"))):
        raise Unreadable("it is not Redis")
    return text_of(line).split()


def _read_value(stream: Stream, depth: int = 0) -> Reading[Value | _Error]:
    line = yield from stream.until(b"\r\n")
    kind, rest = line[:1], line[1:-2]
    if kind in b"+,(_#-":
        return {b"_": None, b"#": rest == b"t", b"-": _Error(text_of(rest))}.get(kind, text_of(rest))
    if kind not in b":$=!*~>%|" or not _NUMBER.fullmatch(rest) or depth > _MAX_DEPTH:
        raise Unreadable("it is not Redis")
    if kind == b":" or (number := int(rest)) < 0:
        return int(rest) if kind == b":" else None
    if kind in b"$=!":
        text = text_of((yield from stream.exactly(number + 2))[4 * (kind == b"=") : -2])
        return _Error(text) if kind == b"!" else text
    items: list[Value] = []
    for _ in range(number * (2 if kind in b"%|" else 1)):
        item = yield from _read_value(stream, depth + 1)
        items.append({"error": item.text} if isinstance(item, _Error) else item)
    if kind == b"|":  # attributes, which the value itself follows
        return (yield from _read_value(stream, depth + 1))
    return dict(zip(map(str, items[::2]), items[1::2], strict=True)) if kind == b"%" else items


def _respond(request: Request, fault: Fault) -> Substitute:
    """The server is busy. It gets a command that it refuses, which dooms an open transaction too."""
    assert isinstance(request, _Command)
    aborts = request.name == "EXEC"
    error = f"EXECABORT Transaction discarded because of: {_BUSY}" if aborts else _BUSY
    raw, line = b"DISCARD\r\n" if aborts else b"REFUSED-BY-THE-LAB\r\n", f"-{error}\r\n".encode()
    return Substitute(
        _Command(raw, request.message, is_exchange=False, error=line), _reply(_Error(error), line)
    )


PROTOCOL = Protocol(
    "redis",
    RedisCodec,
    Traits.SESSION | Traits.HAS_ERROR,
    _respond,
    begins=rb"\*[0-9]+\r\n\$",
    unrecorded="|".join([*_HOUSEKEEPING, _SUBSCRIPTION.pattern]),
)
