"""`trace.json`: every task, exchange and fault of a run, one to a line, in the order in which they began."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from cyberlab.model import events
from cyberlab.model.faults import Traits
from cyberlab.model.history import Exchange, History, TaskRecord
from cyberlab.model.masking import Masker
from cyberlab.model.matching import json_in
from cyberlab.model.messages import Message, notes_on, readable
from cyberlab.model.views import exchange_view

NAME = "trace.json"
FORMAT_VERSION = 2
"""Version 1 had one text for a repeated header or parameter, and no `operation` or `unread`."""

_HIDDEN = "[hidden]"
_TYPES = {
    events.FaultEvent: "fault",
    events.ServiceEvent: "service",
    events.UnreadTraffic: "unread",
    events.Refused: "refused",
    events.PowerLost: "power_loss",
}
_OURS = {"type", "phase", "link", "fault", "do", "state", "result", "module", "id", "method", "where"}
"""The keys whose values are the lab's own words, which no credential may change."""

_encode = msgspec.json.Encoder(enc_hook=readable).encode


def lines(bundle: str, history: History, masker: Masker, more: Mapping[str, object] = {}) -> Iterator[bytes]:
    """`more` is masked already, and follows the events. Each entry of a list in it has a line of its own."""
    yield f'{{"format_version":{FORMAT_VERSION},"bundle":"{bundle}","events":[\n'.encode()
    separator = b""
    for entry in _entries(history):
        if masker.may_change(line := _encode(entry)):
            line = _encode({key: _masked(entry["type"], key, value, masker) for key, value in entry.items()})
        yield separator + line
        separator = b",\n"
    yield b"\n]"
    for key, value in more.items():
        if isinstance(value, list) and value:
            yield b',"%b":[\n%b\n]' % (key.encode(), b",\n".join(map(_encode, value)))
        elif value:
            yield b',"%b":\n%b\n' % (key.encode(), _encode(value))
    yield b"}\n"


def _masked(kind: str, key: str, value: Any, masker: Masker) -> Any:
    if (kind, key) == ("refused", "link"):  # the caller chose the host
        return masker.text(value)
    if key in _OURS or (key == "name" and kind != "task") or isinstance(value, int | float):
        return value
    if key in ("request", "reply", "caller_got"):
        if not isinstance(value, dict):
            return value
        return {
            name: each if name in ("status", "size", "sha256") else masker.data(each)
            for name, each in value.items()
        }
    return masker.data(value)


def _entries(history: History) -> Iterator[dict[str, Any]]:
    for phase, event in history.with_phases():
        if isinstance(event, events.Sent):
            yield _exchange(history.exchange(event.exchange))
        elif isinstance(event, events.TaskBegan):
            task = zip(TaskRecord._fields, history.task(event.task), strict=True)
            yield {"type": "task"} | {key: value for key, value in task if value is not None}
        elif type(event) in _TYPES:
            yield {"type": _TYPES[type(event)], **msgspec.structs.asdict(event), "phase": phase}


def _exchange(exchange: Exchange) -> dict[str, Any]:
    is_hidden = exchange.is_hidden
    view = {"type": "exchange", **exchange_view(exchange, _withheld if is_hidden else _stored)}
    if exchange.sent.routine:
        view["routine"] = True
    if Traits.PUSHED in exchange.sent.traits:
        view["pushed"] = True
    if Traits.ONE_WAY in exchange.sent.traits:
        view["one_way"] = True
    if is_hidden:
        view |= {"path": _HIDDEN, "query": {}, "operation": f"{view['method']} {_HIDDEN}"}
    if view["reply"] is not None and view["caller_got"] is view["reply"]:
        view["caller_got"] = "reply"
    return view


def _stored(message: Message) -> dict[str, Any]:
    """A body is stored as JSON or as text, and the fields that the exchange has are not repeated."""
    stored = {key: field for key, field in message.fields.items() if key not in ("method", "path", "query")}
    stored |= notes_on(message)
    if not message.unread:
        data = json_in(message.body)
        stored |= {"text": message.body.decode(errors="replace")} if data is None else {"json": data}
    return stored


def _withheld(message: Message) -> dict[str, Any]:
    return {"headers": {}, "text": _HIDDEN} | (
        {"status": message.fields["status"]} if "status" in message.fields else {}
    )
