"""The sequence diagram: a lane for each party, a row for each moment. Each arrow opens to show its message."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from cyberlab.model.events import loss_of
from cyberlab.model.messages import Pairs, values_of
from cyberlab.model.types import CLIENT, DISK
from cyberlab.report import explanation, timeline
from cyberlab.report.markup import Content, Html, prose, sign, tag
from cyberlab.report.timeline import Event, Line, Trace
from cyberlab.report.wording import brief, clip, count

MAX_BODY = 2000

_LINES_SHOWN = 2
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_ERROR = re.compile(r"error|exception|fatal|panic", re.IGNORECASE)
_PHASES = {"pre_tasks": "preparation", "recover": "recovery", "evidence": "collecting evidence"}


class _Message(msgspec.Struct):
    status: int | None = None
    result: str = ""
    error: str = ""
    headers: Pairs = msgspec.field(default_factory=dict)
    json: msgspec.Raw = msgspec.Raw()
    text: str | None = None
    size: int | None = None
    sha256: str | None = None
    unread: str | None = None
    complete: bool = True

    @property
    def outcome(self) -> str:
        return str(self.result or self.status)


class Diagram:
    def __init__(self, trace: Trace) -> None:
        self._moments = list(timeline.moments(trace))
        self._retry = trace.explanation and trace.explanation.retry
        self._departure = trace.explanation and trace.explanation.departure
        self._routine = sum(event.type == "exchange" and event.is_routine for event in trace.events)
        shown = [moment.event for moment in self._moments]
        self._connections = timeline.concurrent_connections(
            e for kind, e, *_ in self._moments if kind == "event"
        )
        links = dict.fromkeys(tuple(event.link.split("->")) for event in shown if event.link)
        parties = [name for link in links for name in link] + [e.name for e in shown if e.type == "service"]
        self._has_log = bool(trace.log)
        lanes = sorted(dict.fromkeys(parties), key=lambda name: (name != CLIENT, name == DISK))
        self._lanes = {name: place for place, name in enumerate(lanes)}

    @property
    def style(self) -> str:
        """The page's policy forbids `style` attributes, so places are classes."""
        places = "".join(f".x{n}{{--x:{n}}}.w{n}{{--w:{n}}}" for n in self._lanes.values())
        return f".diagram{{--lanes:{len(self._lanes) or 1}}}{places}"

    def render(self, *, shows_log: bool) -> Content:
        if not self._lanes:
            return None
        notes = ["Time runs downwards. Open an arrow to read its message."]
        if self._routine:
            notes.append(f"Only trace.json has {count(self._routine, 'routine exchange')}, such as heartbeats.")
        return [
            tag("p.note", " ".join(notes)),
            _log_switch(shows_log) if self._has_log else None,
            tag(
                "div.diagram",
                tag("div.lanes", (tag("span", tag("b", name, title=name)) for name in self._lanes)),
                tag("ol", self._rows()),
            ),
        ]

    def _rows(self) -> Iterator[Html]:
        phase = None
        for kind, event, left_out, lines in self._moments:
            if kind == "gap":
                yield tag("li.band", f"{count(left_out, 'event')} left out here; trace.json has them all")
            elif kind == "log":
                yield _logged(event.name, lines)
            elif kind == "reply":
                yield from () if event.pushed else self._replies(event)
                yield from self._notes(event, at_reply=True)
            else:
                if event.phase != phase:
                    yield tag("li.band", _PHASES.get(phase := event.phase, phase))
                yield self._row(event)
                yield from self._notes(event, at_reply=False)

    def _notes(self, event: Event, *, at_reply: bool) -> Iterator[Html]:
        """Yield what the explanation says of an exchange. One that never ended has no row for its reply."""
        departure, retry = self._departure, self._retry
        follows_the_reply = bool(departure and departure.at_reply and event.ended is not None)
        if departure and departure.exchange == event.number and at_reply == follows_the_reply:
            said = tag("b", "First departure: "), prose(departure.text)
            yield tag("li.remark", tag("div.departs", said), id="departure")
        if retry and retry.again == event.number and not at_reply:
            earlier = tag("a", "the earlier request", href=f"#exchange-{retry.first}")
            if retry.changes:
                told: Content = ["Compared with ", earlier, ":", explanation.changes(retry.changes)]
            else:
                told = ["This is the same as ", earlier, "."]
            yield tag("li.remark", tag("div", told), id="retry")

    def _row(self, event: Event) -> Html:
        if event.type == "task":
            result = event.result if event.check or event.went_wrong else "done"
            fate = "stopped, which ended the phase" if event.detail else "skipped"
            note = tag("i", f" ({fate})") if event.result == "skipped" else None
            return tag(f"li.task.{result}", tag("span", sign(result), tag("span", clip(event.name, 300), note)))
        if event.type == "service":
            kind = "crash" if event.is_crash else "change"
            said = tag("span", tag("span.unseen", f"{event.name} "), event.state.replace("_", " "))
            return tag(f"li.state.{kind}.x{self._lanes[event.name]}", said)
        if event.type == "power_loss":
            return tag("li.loss", tag("pre", clip(loss_of(event.name, event.lost, event.reason), MAX_BODY)))
        if event.type == "fault":
            return self._arrow(event, "faulted", [tag("b.fault", event.do), event.state], event.reason)
        if event.type == "unread":
            return self._arrow(event, "faulted", tag("b.fault", "unread traffic"), event.reason)
        if event.type == "refused":
            return self._arrow(event, "faulted.lost", tag("b.fault", "refused"), event.reason)
        verb, _, subject = event.operation.partition(" ")
        label = [
            event.fault and tag("b.fault", event.fault, title=explanation.meaning(event.fault)),
            tag("b", verb),
            f" {brief(subject)}",
            f" ×{event.deliveries}" if event.deliveries > 1 else None,  # noqa: RUF001
        ]
        if event.pushed:
            is_lost = event.ended is not None and bytes(event.caller_got) == b"null"
            kinds = ".".join(["reply", *["faulted"] * bool(event.fault), *["lost"] * is_lost])
            return self._arrow(event, kinds, [label, ", never received" * is_lost], _shown(None, event.reply))
        stopped = not event.deliveries or event.is_late
        query = "&".join(_lines(msgspec.json.decode(event.query, type=Pairs), "="))
        target = f"{event.method} {event.path}" if event.path else event.operation
        target += f"?{query}" if query else ""
        opening = f"Exchange {event.number}, {event.at:.3f} s in\n{clip(target, MAX_BODY)}"
        kinds = ".".join(["request", *["faulted"] * bool(event.fault), *["lost"] * stopped])
        return self._arrow(event, kinds, label, _shown(opening, event.request), id=f"exchange-{event.number}")

    def _replies(self, event: Event) -> Iterator[Html]:
        got = bytes(event.caller_got)
        if bytes(event.reply) != b"null":
            reply, arrived = msgspec.json.decode(event.reply, type=_Message), got == b'"reply"'
            label = reply.outcome if arrived else f"{reply.outcome}, never received"
            yield self._arrow(
                event, "reply" if arrived else "reply.faulted.lost", label, _shown(None, event.reply)
            )
        elif event.deliveries and got == b"null" and not event.one_way:
            yield self._arrow(event, "reply.lost", "no reply", None)
        if got.startswith(b"{"):
            other = msgspec.json.decode(got, type=_Message)
            label = f"{other.outcome}, {'from the fault proxy' if other.complete else 'cut off'}"
            yield self._arrow(event, "reply.faulted", label, _shown(None, event.caller_got))

    def _arrow(self, event: Event, kinds: str, label: Content, message: str | None, **more: str) -> Html:
        sender, receiver = event.link.split("->")[:: -1 if kinds.startswith("reply") else 1]
        start, end = self._lanes[sender], self._lanes[receiver]
        place = f"x{min(start, end)}.w{abs(end - start)}.{'right' if end >= start else 'left'}"
        if number := self._connections.get(event.connection):
            label = [label, tag("i", f" connection {number}")]
        drawn = [tag("span.unseen", f"{sender} to {receiver}: "), tag("span.label", label), tag("span.arrow")]
        row = (
            tag("details", tag("summary.row", drawn), tag("pre", message)) if message else tag("div.row", drawn)
        )
        return tag(f"li.{kinds}.{place}", row, **more)


def _log_switch(is_on: bool) -> Content:
    """The style sheet hides the lines while this is off, so the page needs no script."""
    box = Html(f'<input type="checkbox" id="log-switch"{" checked" * is_on}>')
    return [box, tag("label.note", " Show lines from the services' logs", **{"for": "log-switch"})]


def _logged(service: str, lines: Sequence[Line]) -> Html:
    """Of many lines, the last that speaks of an error is shown, or else the last of all."""
    texts = [_COLOURS.sub("", line.text) for line in lines]
    name = tag("b", f"{service} ")
    if len(texts) <= _LINES_SHOWN:
        return tag("li.log", (tag("div", name, text) for text in texts))
    headline = next(filter(_ERROR.search, reversed(texts)), texts[-1])
    summary = tag("summary", tag("div", name, headline, tag("i", f" and {len(texts) - 1:,} more lines")))
    return tag("li.log", tag("details", summary, tag("pre", "\n".join(texts))))


def _lines(pairs: Pairs, separator: str) -> Iterator[str]:
    return (f"{name}{separator}{value}" for name, values in pairs.items() for value in values_of(values))


def _shown(opening: str | None, raw: msgspec.Raw) -> str:
    message = msgspec.json.decode(raw, type=_Message)
    opening = opening or (f"{message.result} {message.error}" if message.result else f"HTTP {message.status}")
    body = msgspec.json.format(bytes(message.json)).decode() if len(message.json) else message.text or ""
    headers = clip("\n".join(_lines(message.headers, ": ")), MAX_BODY)
    digest = (
        f"({message.size:,} bytes, sha256 {message.sha256}; not read: {message.unread})"
        if message.unread
        else ""
    )
    digest += "" if message.complete else "(it was cut off, or is still open)"
    return f"{opening}\n{headers}\n\n{clip(body.strip(), MAX_BODY)}\n{digest}".strip()
