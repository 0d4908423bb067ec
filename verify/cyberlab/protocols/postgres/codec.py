"""Finds the exchanges in a PostgreSQL session.

An exchange is a simple query, or the messages of the extended protocol up to a `Flush` or `Sync` if they
execute something. Its body has the `statement` and its `parameters`, and its reply's the rows. The rows of
`COPY FROM` are an exchange too, and so is a `Sync` that commits what was executed before it. The login,
preparing a statement, pings and settings belong to no exchange.
"""

import re
import struct
from dataclasses import dataclass, field

from cyberlab.model.faults import Fault
from cyberlab.model.messages import MAX_RECORDED_BODY, Field, Message, over_the_limit
from cyberlab.protocols import routine
from cyberlab.protocols.base import (
    Codec,
    Passed,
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
from cyberlab.protocols.postgres.statements import code_of, statements_in

_ASKS_FOR_ENCRYPTION = (80877103, 80877104)
_CANCELS = 80877102
_SYNC = b"S\0\0\0\x04"
_ANSWERED = b"PBDEC"
"""The extended protocol's messages that each get one closing answer."""
_CLOSING_ANSWERS = b"123TnCIs"
_PARTS: dict[str, TransactionPart] = {
    "BEGIN": "opens",
    "START": "opens",
    "COMMIT": "ends",
    "ROLLBACK": "ends",
}
_PASSWORD = re.compile(r"(?i)(\bpassword\s+)e?'(?:[^']|''|(?!))*+'")
"""As in `ALTER ROLE`."""
_FAILS = "DO $$ BEGIN RAISE 'could not serialize access' USING ERRCODE = '40001'; END $$"
_STOPPING = "terminating connection due to administrator command"


@dataclass(slots=True, eq=False)
class _Batch(Request):
    """Messages that the server answers as one."""

    answers: int | None = None
    """How many closing answers it gets, or `None` if it is answered up to `ReadyForQuery`."""
    is_exchange: bool = True
    is_poll: bool = False
    is_substitute: bool = False
    """Whether the lab sent it. Its caller expects one result, and so gets only the error."""


@dataclass
class _Work:
    """What the caller has sent since the last batch ended."""

    answers: int = 0
    statements: list[str] = field(default_factory=list)
    parameters: list[str | None] = field(default_factory=list)
    copied: bytearray = field(default_factory=bytearray)


class PostgresCodec(Codec):
    def __init__(self) -> None:
        self._asked_for_encryption = False
        self._prepared: dict[str, str] = {}
        self._portals: dict[str, tuple[str, list[str | None]]] = {}
        self._is_simple = False
        self._is_unsynced = False
        self._is_copying = False
        self._is_polling = False
        super().__init__()

    def read_caller(self, stream: Stream) -> Reading[None]:
        yield from self._read_startup(stream)
        work = _Work()
        while True:
            kind, body = yield from _read_message(stream, b"QPBDECSHXpdcfF")
            try:
                batch = self._add(work, kind, body, stream)
            except (ValueError, struct.error):
                raise Unreadable("it is not PostgreSQL") from None
            if batch:
                work = _Work()
                yield batch if batch.is_exchange else Passed(batch.raw, awaits=batch)
            elif kind in b"pX":
                yield Passed(stream.take())

    def read_callee(self, stream: Stream) -> Reading[None]:
        while True:
            yield from stream.any()
            while self._is_copying and self.waiting and self.waiting[0].raw == _SYNC:
                self.waiting.popleft()  # the server ignores it while it waits for rows
            if self._asked_for_encryption:
                self._asked_for_encryption = False
                if (yield from stream.exactly(1)) != b"N":
                    raise Unreadable("the session is encrypted")
                yield Passed(stream.take())
            elif self.waiting:
                yield from self._read_reply(stream)
            else:
                kind, body = yield from _read_message(stream)
                if kind == b"E" and self._is_copying:
                    raise Unreadable("a COPY ended before its rows were sent")
                yield _notification(body, stream.take()) if kind == b"A" else Passed(stream.take())

    def _read_startup(self, stream: Stream) -> Reading[None]:
        while True:
            yield from stream.any()
            if stream.peek(1) != b"\0":
                raise Unreadable("it is not PostgreSQL")
            length, code = struct.unpack("!II", (yield from stream.exactly(8)))
            if not (8 <= length <= 10_000 and (code >> 16 == 3 or code in (*_ASKS_FOR_ENCRYPTION, _CANCELS))):
                raise Unreadable("it is not PostgreSQL")
            yield from stream.exactly(length - 8)
            self._asked_for_encryption = code in _ASKS_FOR_ENCRYPTION
            yield Passed(stream.take())
            if not self._asked_for_encryption:
                return

    def _add(self, work: _Work, kind: bytes, body: bytes, stream: Stream) -> _Batch | None:
        """Take in one message, and return the batch if it ends one."""
        work.answers += kind in _ANSWERED
        if kind == b"P":
            name, statement, _ = body.split(b"\0", 2)
            self._prepared[text_of(name)] = text_of(statement)
        elif kind == b"B":
            portal, name, rest = body.split(b"\0", 2)
            self._portals[text_of(portal)] = (
                self._prepared.get(text_of(name), f"EXECUTE {text_of(name)}"),
                _parameters(rest),
            )
        elif kind == b"C":
            (self._prepared if body[:1] == b"S" else self._portals).pop(text_of(body[1:-1]), None)
        elif kind == b"E":
            cursor = text_of(body.partition(b"\0")[0])
            executed, parameters = self._portals.get(cursor, (f"FETCH {cursor}", []))
            work.statements.append(executed)
            work.parameters += parameters
        elif kind == b"d":
            work.copied += body
        elif kind in b"QF":
            work.statements.append(text_of(body[:-1]) if kind == b"Q" else "FUNCTION")
        return self._end(work, kind, stream.take()) if kind in b"QFSHcf" else None

    def _end(self, work: _Work, kind: bytes, raw: bytes) -> _Batch:
        if kind in b"cf":
            self._is_unsynced = not self._is_simple
            message = Message(
                "COPY DATA" if kind == b"c" else "COPY FAIL", {}, bytes(work.copied), len(work.copied)
            )
            return _Batch(raw, message, answers=None if self._is_simple else 1)
        return self._batch(work, kind, raw)

    def _batch(self, work: _Work, kind: bytes, raw: bytes) -> _Batch:
        named = [each for script in work.statements for each in statements_in(script)]
        commits = kind == b"S" and self._is_unsynced
        self._is_simple = kind in b"QF" if work.statements else self._is_simple
        self._is_unsynced = kind == b"H" and (self._is_unsynced or any(each.writes for each in named))
        self._is_unsynced &= not any(each.operation.startswith("COPY") for each in named)
        operation = "; ".join(dict.fromkeys(each.operation for each in named))[:200] or "SYNC"
        text = "; ".join(dict.fromkeys(work.statements))
        is_alone = sum(_PARTS.get(each.operation) != "opens" for each in named) == 1
        follows_a_poll = self._is_polling and not named
        self._is_polling = is_alone and routine.SQL_POLL.match(code_of(text)) is not None
        return _Batch(
            raw,
            json_message(
                operation,
                {},
                {"statement": _PASSWORD.sub(r"\1'***'", text), "parameters": work.parameters},
                len(raw),
            ),
            writes=commits or any(each.writes for each in named),
            is_routine=follows_a_poll or (is_alone and routine.SQL.match(text) is not None),
            in_transaction=_PARTS.get(operation),
            answers=work.answers if kind == b"H" else None,
            is_exchange=(bool(named) or commits) and not self._is_polling,
            is_poll=self._is_polling,
        )

    def delivered(self, request: Request) -> None:
        assert isinstance(request, _Batch)
        if request.answers != 0:
            super().delivered(request)

    def _read_reply(self, stream: Stream) -> Reading[None]:
        """Pass a long reply on in parts."""
        batch, result, unsent = self.waiting.popleft(), _Result(), 0
        assert isinstance(batch, _Batch)
        while True:
            kind, body = yield from _read_message(stream)
            if kind == b"W":
                raise Unreadable("the session has turned to replication")
            self._is_copying = kind == b"G"
            if kind == b"C" and batch.is_substitute:
                yield Passed(stream.take()[: -len(body) - 5])
                continue
            result.add(kind, body)
            unsent += len(body)
            if kind == b"A":
                raw = stream.take()
                yield _part(batch, raw[: -len(body) - 5], result)
                yield _notification(body, raw[-len(body) - 5 :])
            elif (
                kind == b"Z" and batch.answers is not None
            ):  # after an error, the server skipped up to a `Sync`
                yield from self._skip(batch, stream.take())
                return
            elif kind in b"ZG" or (
                batch.answers is not None and (kind == b"E" or result.answers == batch.answers)
            ):
                yield _last_part(batch, stream.take(), result)
                return
            elif (not stream.unread and not batch.is_poll) or unsent > MAX_RECORDED_BODY:
                unsent = 0
                yield _part(batch, stream.take(), result)

    def _skip(self, batch: Request, raw: bytes) -> Reading[None]:
        while isinstance(batch, _Batch):
            is_last = batch.answers is None or not self.waiting
            part, skipped = raw if is_last else b"", Message("SKIPPED", {"result": "SKIPPED"})
            yield Reply(batch, part, skipped) if batch.is_exchange else Passed(part)
            if is_last:
                return
            batch = self.waiting.popleft()


class _Result:
    def __init__(self) -> None:
        self.answers = 0
        self.has_rows = False
        """Whether a statement found or changed any."""
        self._fields: dict[str, Field] = {"result": "OK"}
        self._rows: list[list[str | None]] = []
        self._size = 0

    def add(self, kind: bytes, body: bytes) -> None:
        self.answers += kind in _CLOSING_ANSWERS
        self._size += len(body) * (kind in b"Dd")
        self.has_rows |= kind == b"D"
        if kind in b"Dd" and self._size <= MAX_RECORDED_BODY:
            try:
                self._rows.append(_values(body, 0, ()) if kind == b"D" else [text_of(body)])
            except struct.error:
                raise Unreadable("it is not PostgreSQL") from None
        elif kind == b"C":
            self._fields["result"] = text_of(body[:-1])
            self.has_rows |= (count := body[:-1].rpartition(b" ")[2]).isdigit() and count != b"0"
        elif kind == b"E":
            parts = {part[:1]: text_of(part[1:]) for part in body.split(b"\0")}
            self._fields |= {"result": f"ERROR {parts.get(b'C', '')}", "error": parts.get(b"M", "")}

    def message(self, *, complete: bool = False) -> Message:
        name = str(self._fields["result"])
        if self._size > MAX_RECORDED_BODY:
            return Message(
                name, {**self._fields}, b"", self._size, over_the_limit(MAX_RECORDED_BODY), None, complete
            )
        return json_message(name, {**self._fields}, self._rows, self._size, complete=complete)


def respond(request: Request, fault: Fault) -> Reply | Substitute:
    """The server gets a statement that fails, so its error and the transaction's state are real.

    Where no statement can stand in, or none could fail so, the server ends the session as if it were stopping.
    """
    assert isinstance(request, _Batch)
    if request.answers is not None or request.message.operation.startswith(("COPY ", "ROLLBACK")):
        body = f"SFATAL\0VFATAL\0C57P01\0M{_STOPPING}\0\0".encode()
        return Reply(request, _framed(b"E", body), _failure("57P01", _STOPPING))
    statement = ("ROLLBACK; " * request.message.operation.endswith("COMMIT") + _FAILS).encode() + b"\0"
    failing = _Batch(_framed(b"Q", statement), request.message, is_exchange=False, is_substitute=True)
    return Substitute(failing, _failure("40001", "could not serialize access"))


def _framed(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


def _failure(code: str, error: str) -> Message:
    return Message(f"ERROR {code}", {"result": f"ERROR {code}", "error": error})


def _part(batch: _Batch, raw: bytes, result: _Result) -> Reply | Passed:
    return Reply(batch, raw, so_far=result.message) if batch.is_exchange else Passed(raw)


def _last_part(batch: _Batch, raw: bytes, result: _Result) -> Reply | Push | Passed:
    if batch.is_exchange:
        return Reply(batch, raw, result.message(complete=True))
    if batch.is_poll and result.has_rows:
        return Push(raw, batch.message, result.message(complete=True))
    return Passed(raw)


def _notification(body: bytes, raw: bytes) -> Push:
    channel, _, payload = body[4:-1].partition(b"\0")
    delivered = Message("NOTIFICATION", {"result": "NOTIFICATION"}, payload, len(payload))
    return Push(raw, Message(f"NOTIFICATION {text_of(channel)}", {}), delivered)


def _read_message(stream: Stream, kinds: bytes = b"RSKZCDTEIN123nstAGHWdcVv") -> Reading[tuple[bytes, bytes]]:
    if (kind := (yield from stream.exactly(1))) not in kinds:
        raise Unreadable("it is not PostgreSQL")
    if (length := int.from_bytes((yield from stream.exactly(4)))) < 4:
        raise Unreadable("it is not PostgreSQL")
    return kind, (yield from stream.exactly(length - 4))


def _parameters(bind: bytes) -> list[str | None]:
    (count,) = struct.unpack_from("!H", bind)
    return _values(bind, 2 + 2 * count, struct.unpack_from(f"!{count}H", bind, 2))


def _values(body: bytes, offset: int, formats: tuple[int, ...]) -> list[str | None]:
    """A value in binary form, or that is not text, is given in hex."""
    values: list[str | None] = []
    (count,), offset = struct.unpack_from("!H", body, offset), offset + 2
    for place in range(count):
        (length,), offset = struct.unpack_from("!i", body, offset), offset + 4
        data, offset = body[offset : offset + max(length, 0)], offset + max(length, 0)
        is_binary = b"\0" in data and (not formats or formats[min(place, len(formats) - 1)] == 1)
        values.append(None if length < 0 else f"\\x{data.hex()}" if is_binary else text_of(data))
    return values
