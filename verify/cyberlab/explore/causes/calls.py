"""A run's exchanges as calls: who sent what to whom, in which order, and which writes were accepted."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.json import encode

from cyberlab.explore.naming import Names
from cyberlab.model.events import Answered, Delivered, Returned, Sent
from cyberlab.model.explanation import with_short_ids
from cyberlab.model.faults import Traits
from cyberlab.model.history import Exchange, History
from cyberlab.model.masking import Masker
from cyberlab.model.matching import json_in
from cyberlab.model.messages import Message
from cyberlab.model.types import is_disk

_OPENS = {"BEGIN", "START", "MULTI"}
_COMMITS = {"COMMIT", "EXEC"}
_ABORTS = {"ROLLBACK", "DISCARD"}
_REFUSALS = {"basic.nack", "SKIPPED", "ROLLBACK", "RESET"}
_NO_ROWS = {"INSERT 0 0", "UPDATE 0", "DELETE 0", "MERGE 0"}
_UNREAD_TURNS = {"turn", "more"}
_LONGEST = 80
_NEAR = 50


class Kind(NamedTuple):
    """Calls that do the same thing, perhaps to different objects."""

    caller: str
    callee: str
    operation: str
    """With `*` for each ID."""

    def __str__(self) -> str:
        return quoted(self.operation)


@dataclass(eq=False)
class Call:
    """A moment is a position in the history, since two events may have one time."""

    exchange: Exchange
    kind: Kind
    name: str
    """Its own operation, masked and quoted."""
    masker: Masker
    sent: int = 0
    delivered: list[int] = field(default_factory=list)
    replies: dict[int, tuple[int, Message]] = field(default_factory=dict)
    """For each delivery that was answered, when and how."""
    ended: int = 0
    """The last moment at which anything became of it."""
    commit: "Call | None" = None
    is_in_transaction: bool = False
    commits: list["Call"] = field(default_factory=list)
    """The writes of the transaction that it ends."""

    @property
    def is_pushed(self) -> bool:
        return Traits.PUSHED in self.exchange.sent.traits

    @property
    def is_one_way(self) -> bool:
        return Traits.ONE_WAY in self.exchange.sent.traits

    @property
    def is_from_a_task(self) -> bool:
        return Traits.FROM_A_TASK in self.exchange.sent.traits

    @property
    def is_work(self) -> bool:
        """Whether it belongs to the play's story, unlike a poll, a crash point or an invariant's request."""
        exchange = self.exchange
        return exchange.phase in ("tasks", "recover") and not (exchange.sent.routine or is_disk(exchange.link))

    @property
    def is_write(self) -> bool:
        """A query that only takes a lock does not count. Nor does a commit, since its writes do."""
        operation = self.kind.operation
        is_framing = operation in _COMMITS or operation.startswith("SELECT ")
        return self.exchange.sent.writes and not (is_framing or self.is_pushed)

    @property
    def answered(self) -> int | None:
        return min((moment for moment, _ in self.replies.values()), default=None)

    @property
    def accepted(self) -> list[int]:
        """The moments at which its callee accepted it. In a transaction, that takes a commit."""
        if self.is_one_way:
            return self.delivered
        replies = self.replies.values()
        if self.kind.operation == "EXEC":  # which answers null when a `WATCH` has stopped it
            return [moment for moment, reply in replies if is_success(reply) and reply.body != b"null"]
        own = [moment for moment, reply in replies if is_success(reply)]
        if self.is_in_transaction:
            return self.commit.accepted if own and self.commit else []
        return own

    @property
    def took(self) -> str:
        """The verb for `accepted`. On `tcp` the lab cannot tell a success from an error."""
        if self.is_one_way:
            return "got"
        return "answered" if self.exchange.request.operation in _UNREAD_TURNS else "accepted"

    def outcome(self, reply: Message) -> str:
        """Return a reply in a word, masked and quoted, such as `503` or `INSERT 0 1`."""
        word = reply.fields.get("result") or reply.fields.get("status") or reply.operation
        return quoted(self.masker.text(str(word)))

    @property
    def is_in_doubt(self) -> bool:
        """Whether the callee got it, or its commit, and never answered."""
        is_silent = not self.is_one_way and len(self.replies) < len(self.delivered)
        return is_silent or bool(self.commit and self.commit.is_in_doubt)


class Run:
    def __init__(self, history: History, masker: Masker, names: Names) -> None:
        self.history = history
        self.masker = masker
        self.calls: dict[int, Call] = {}
        self.by_kind: dict[Kind, list[Call]] = defaultdict(list)
        exchanges = history.exchanges()
        for exchange, place in zip(exchanges, names.places(exchanges), strict=True):
            own, general = exchange.request.operation, "".join(place.segments)
            if exchange.is_hidden:
                own = general = f"{own.partition(' ')[0]} [hidden]"
            caller, _, callee = exchange.link.partition("->")
            kind = Kind(caller, callee, masker.text(general))
            self.calls[exchange.number] = call = Call(exchange, kind, quoted(masker.text(own)), masker)
            self.by_kind[kind].append(call)
        self._find_moments()
        self._find_transactions()
        self.work = [call for call in self.calls.values() if call.is_work]

    def writes(self) -> Iterator[Call]:
        return (call for call in self.work if call.is_write)

    def neighbours(self, call: Call) -> tuple[list[Call], list[Call]]:
        """Return the calls of its kind that were sent shortly before it and after it, nearest first."""
        alike = self.by_kind[call.kind]
        place = bisect_left(alike, call.sent, key=lambda each: each.sent)
        return alike[max(0, place - _NEAR) : place][::-1], alike[place + 1 : place + 1 + _NEAR]

    def body_of(self, reply: Message) -> str:
        """Return it masked and quoted."""
        data = json_in(reply.body)
        masked = self.masker.raw(reply.body) if data is None else encode(self.masker.data(data))
        return quoted(masked.decode(errors="replace"))

    def _find_moments(self) -> None:
        for moment, event in enumerate(self.history):
            if isinstance(event, Sent | Delivered | Answered | Returned) and event.exchange in self.calls:
                call = self.calls[event.exchange]
                call.ended = moment
                if isinstance(event, Sent):
                    call.sent = moment
                elif isinstance(event, Delivered):
                    call.delivered.append(moment)
                elif isinstance(event, Answered):
                    call.replies[event.delivery] = moment, event.reply

    def _find_transactions(self) -> None:
        """One request may hold several statements, as `BEGIN; INSERT orders` does."""
        open_on: dict[int, list[Call]] = {}
        for call in self.calls.values():
            if Traits.SESSION not in call.exchange.sent.traits:
                continue
            connection, parts = call.exchange.sent.connection, call.kind.operation.split("; ")
            if _OPENS.intersection(parts):
                open_on[connection] = []
            if connection not in open_on:
                continue
            if parts[-1] in _COMMITS:
                call.commits = open_on.pop(connection)
                for write in call.commits:
                    write.commit = call
            elif parts[-1] in _ABORTS:
                del open_on[connection]
            elif call.is_write:
                call.is_in_transaction = True
                open_on[connection].append(call)


def is_success(reply: Message) -> bool:
    """A statement that changed no row is not a success."""
    status, result = reply.fields.get("status"), reply.fields.get("result")
    if isinstance(status, int):
        return status < 400 and result in (None, "OK")
    return not ("error" in reply.fields or result in _REFUSALS or result in _NO_ROWS)


def times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number:,} times")


def shortened(text: str) -> str:
    """The text must be masked already, since a credential that is cut short is not found."""
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def quoted(text: str) -> str:
    return "`{}`".format(shortened(with_short_ids(text)).replace("`", "'"))


def leaves(value: object, name: str = "json") -> Iterator[tuple[str, str]]:
    """Yield each single value in JSON data, as JSON, with its path. Long paths are cut, and may be equal."""
    name = shortened(name)
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from leaves(item, f"{name}.{key}")
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from leaves(item, f"{name}[{index}]")
    else:
        yield name, encode(value).decode()
