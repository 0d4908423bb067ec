"""The history of one play: every task, exchange and fault, in order. Checks and reports read it."""

import time
import zlib
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote

import msgspec

from cyberlab import checksums
from cyberlab.lab.messages import MAX_TRACED_BODY, Event, Exchange, HttpMessage
from cyberlab.matching import json_in

FORMAT_VERSION = 1

Result = Literal["passed", "failed", "inconclusive", "done", "skipped"]

_HIDDEN = "[hidden]"
_MAX_INFLATED = 64 * 1024 * 1024
_CREDENTIALS = ("authorization", "proxy-authorization", "cookie", "set-cookie")


class TaskEvent(msgspec.Struct, tag="task", omit_defaults=True):
    at: float
    name: str
    module: str
    where: str
    check: bool
    result: Result = "inconclusive"
    seconds: float = 0.0
    detail: str | None = None
    observed: dict[str, Any] | None = None


class Trace:
    def __init__(self) -> None:
        self.phase = "start"
        self.entries: list[tuple[str, Event | TaskEvent]] = []
        """Each with the phase in which it began."""
        self._places: dict[int, int] = {}
        self._by_link: dict[str, list[int]] = {}
        self._views: dict[int, dict[str, Any]] = {}
        self._epoch = time.monotonic()

    def restart_clock(self) -> None:
        self._epoch = time.monotonic()

    def now(self) -> float:
        return round(time.monotonic() - self._epoch, 6)

    def add(self, event: Event | TaskEvent) -> None:
        if isinstance(event, Exchange):
            if (place := self._places.get(event.number)) is not None:
                self.entries[place] = self.entries[place][0], event
                self._views.pop(place, None)
                return
            self._places[event.number] = len(self.entries)
            self._by_link.setdefault(event.link, []).append(len(self.entries))
        self.entries.append((self.phase, event))

    def exchanges(self, link: str) -> list[dict[str, Any]]:
        """As expressions see them."""
        for place in self._by_link.get(link, ()):
            if place not in self._views:
                phase, exchange = self.entries[place]
                assert isinstance(exchange, Exchange)
                self._views[place] = _exchange_view(phase, exchange, _traced)
        return [self._views[place] for place in self._by_link.get(link, ())]

    def document(self, secrets: dict[str, str], hidden: Collection[int] = ()) -> dict[str, Any]:
        """As `trace.json` holds it. The caller masks the secrets; any other credential is left out here."""
        known = {f"Bearer {secret}" for secret in secrets.values()}

        def stored(message: HttpMessage) -> dict[str, Any]:
            view = {key: value for key, value in _traced(message).items() if value is not None}
            if "json" in view:
                del view["text"]
            if unknown := [n for n in _CREDENTIALS if n in message.headers and message.headers[n] not in known]:
                view["headers"] = message.headers | dict.fromkeys(unknown, _HIDDEN)
            return view

        def entry(phase: str, event: Event | TaskEvent) -> dict[str, Any]:
            if not isinstance(event, Exchange):
                return {**msgspec.to_builtins(event), "phase": phase}
            if event.number in hidden:
                event = msgspec.structs.replace(event, target=_HIDDEN)
            view = _exchange_view(phase, event, _withheld if event.number in hidden else stored)
            return {"type": "exchange", **view} | (
                {"caller_got": "reply"} if event.caller_got == "reply" else {}
            )

        return {"format_version": FORMAT_VERSION, "events": [entry(*each) for each in self.entries]}


def message_view(message: HttpMessage) -> dict[str, Any]:
    """A request or reply, with its body as text and, if it is JSON, as data."""
    text = data = None
    if (body := message.body) is not None:
        if message.headers.get("content-encoding") in ("gzip", "deflate"):
            with suppress(zlib.error):
                body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, _MAX_INFLATED)
        text = body.decode(errors="replace")
        data = json_in(text)
    view = {"status": message.status, "headers": message.headers, "json": data, "text": text}
    return view if message.sha256 is None else view | {"size": message.size, "sha256": message.sha256}


def _traced(message: HttpMessage) -> dict[str, Any]:
    """A small body may inflate to one that is too large for the trace."""
    view = message_view(message)
    if message.body and "content-encoding" in message.headers and len(view["text"]) > MAX_TRACED_BODY:
        digest = checksums.of_bytes(message.body)
        return view | {"json": None, "text": None, "size": message.size, "sha256": digest}
    return view


def _withheld(message: HttpMessage) -> dict[str, Any]:
    return {"headers": {}, "text": _HIDDEN} | ({"status": message.status} if message.status else {})


def _exchange_view(phase: str, exchange: Exchange, view: Any) -> dict[str, Any]:
    path, _, query = exchange.target.partition("?")
    reply, got = exchange.reply and view(exchange.reply), exchange.caller_got
    return {
        "number": exchange.number,
        "phase": phase,
        "at": exchange.at,
        "ended": exchange.ended,
        "link": exchange.link,
        "method": exchange.method,
        "path": unquote(path),
        "query": dict(parse_qsl(query, keep_blank_values=True)) if query else {},
        "request": view(exchange.request),
        "status": exchange.reply.status if exchange.reply else None,
        "reply": reply,
        "caller_got": view(got) if isinstance(got, HttpMessage) else reply if got == "reply" else None,
        "delivered": exchange.deliveries > 0,
        "deliveries": exchange.deliveries,
        "fault": exchange.fault,
    }
