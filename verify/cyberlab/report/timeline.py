"""Reads `trace.json` into the moments of a sequence diagram, at most a page's worth. Pure."""

import heapq
from bisect import bisect_left
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from math import inf
from typing import Literal, NamedTuple

import msgspec

from cyberlab.model.explanation import Explanation
from cyberlab.model.faults import LATE, Fault
from cyberlab.model.types import is_clients, is_disk

MAX_EVENTS = 400

_CONTEXT = 4
_NULL = msgspec.Raw(b"null")


class Event(msgspec.Struct, gc=False):
    """Any event of the trace. Bodies stay unparsed, since most are never shown."""

    type: str
    at: float
    phase: str
    name: str = ""
    # a task
    check: bool = False
    result: str = "inconclusive"
    detail: str | None = None
    # a fault or a service
    id: str = ""
    do: str = ""
    state: str = ""
    exchange: int | None = None
    reason: str | None = None
    lost: tuple[str, ...] = ()
    # an exchange
    number: int = 0
    link: str = ""
    connection: int = 0
    operation: str = ""
    method: str = ""
    path: str = ""
    query: msgspec.Raw = msgspec.Raw(b"{}")
    ended: float | None = None
    status: int | None = None
    deliveries: int = 0
    one_way: bool = False
    pushed: bool = False
    routine: bool = False
    fault: str | None = None
    request: msgspec.Raw = _NULL
    reply: msgspec.Raw = _NULL
    caller_got: msgspec.Raw = _NULL

    @property
    def is_crash(self) -> bool:
        return self.type == "service" and self.state in ("killed", "exited")

    @property
    def is_late(self) -> bool:
        """Whether its caller lost the connection, and the callee got the request only on its release."""
        return self.fault is not None and Fault("", self.fault).steps == LATE

    @property
    def went_wrong(self) -> bool:
        return self.type == "task" and self.result in ("failed", "inconclusive")

    @property
    def is_routine(self) -> bool:
        """Whether it would add a row and tell nothing."""
        if self.type == "service":
            return (self.phase, self.state) == ("start", "started")
        if self.type == "exchange" and is_disk(self.link):
            return self.phase == "start"
        if self.type == "fault":
            return self.state in ("armed", "fired", "ended")
        if self.type == "exchange":
            return self.routine and not (self.fault or is_clients(self.link))
        return self.type == "task" and not (self.check or self.went_wrong or self.detail)


class Line(msgspec.Struct):
    """Of a service's log."""

    at: float
    service: str
    text: str


class Unrun(msgspec.Struct):
    name: str
    where: str


class Trace(msgspec.Struct):
    events: list[Event]
    log: list[Line] = []
    never_run: list[Unrun] = []
    explanation: Explanation | None = None

    @property
    def told_of(self) -> set[int]:
        """The exchanges to which the explanation refers."""
        retry, departure = (
            (self.explanation.retry, self.explanation.departure) if self.explanation else (None, None)
        )
        return {*((retry.first, retry.again) if retry else ()), *((departure.exchange,) if departure else ())}


class Moment(NamedTuple):
    kind: Literal["event", "reply", "gap", "log"]
    event: Event
    left_out: int = 0
    lines: Sequence[Line] = ()


def read(trace: bytes) -> Trace:
    return msgspec.json.decode(trace, type=Trace)


def moments(trace: Trace) -> Iterator[Moment]:
    """A reply comes after whatever the lab saw while its request was open, and a check heads its exchanges."""
    releases, told_of = _releases(trace.events), trace.told_of
    events = [event for event in trace.events if event.number in told_of or not event.is_routine]
    places, since = _chosen(events, told_of), 0.0
    run: list[Event] = []
    for previous, place in zip([-1, *places], places, strict=False):
        if left_out := place - previous - 1:
            until = _next_time(events, previous + 1)
            yield from _interleaved(run, releases, _between(trace.log, since, until))
            since = _next_time(events, place)
            yield Moment("gap", events[place], left_out)
            run = []
        run.append(events[place])
    yield from _interleaved(run, releases, _between(trace.log, since, inf))


def concurrent_connections(events: Iterable[Event]) -> dict[int, int]:
    """Number the connections of the links on which two of them had a request open at once."""
    latest: dict[str, Event] = {}
    links: dict[int, str] = {}
    crowded = set()
    for event in (each for each in events if each.type == "exchange" and not each.pushed):
        links[event.connection] = event.link
        earlier, latest[event.link] = latest.get(event.link, event), event
        if earlier.connection != event.connection and (earlier.ended or 0) > event.at:
            crowded.add(event.link)
    named = (connection for connection, link in links.items() if link in crowded)
    return {connection: number for number, connection in enumerate(named, 1)}


def _next_time(events: Sequence[Event], place: int) -> float:
    """Return the lab's time of the event at a place, or of the first after it that has one."""
    return next((events[at].at for at in range(place, len(events)) if events[at].type != "task"), inf)


def _between(log: Sequence[Line], since: float, until: float) -> Sequence[Line]:
    start, end = (bisect_left(log, time, key=lambda line: line.at) for time in (since, until))
    return log[start:end]


def _releases(events: Sequence[Event]) -> dict[int | None, float]:
    """Say when each request that a fault kept back was let go, by its exchange's number."""
    kept_back: dict[str, list[int | None]] = {}
    releases: dict[int | None, float] = {}
    for event in events:
        if event.state == "fired":
            kept_back.setdefault(event.id, []).append(event.exchange)
        elif event.state == "released":
            releases |= dict.fromkeys(kept_back.pop(event.id, []), event.at)
    return releases


def _chosen(events: Sequence[Event], told_of: Collection[int]) -> list[int]:
    """Failures first, then faults and crashes, each with its surroundings; the rest from the start."""
    chosen = set(range(max(0, len(events) - 40), len(events)))
    failures = [place for place, event in enumerate(events) if event.went_wrong or event.number in told_of]
    faults = [
        place
        for place, event in enumerate(events)
        if event.fault or event.type in ("service", "fault", "unread", "refused", "power_loss")
    ]
    around = (near for place in failures + faults for near in range(place - _CONTEXT, place + _CONTEXT + 1))
    for candidates in (around, range(len(events))):
        for place in candidates:
            if len(chosen) >= MAX_EVENTS:
                break
            if 0 <= place < len(events):
                chosen.add(place)
    return sorted(chosen)


def _interleaved(
    events: Sequence[Event], releases: Mapping[int | None, float], log: Sequence[Line]
) -> Iterator[Moment]:
    """Tasks are timed by the runner's clock and all else by the lab's, so the two are never compared."""
    replies: list[tuple[float, int, Event]] = []
    held: list[Event] = []
    unread = deque(log)

    def logged(time: float) -> Iterator[Moment]:
        lines = []
        while unread and unread[0].at <= time:
            lines.append(unread.popleft())
        for service, own in groupby(sorted(lines, key=lambda line: line.service), lambda line: line.service):
            yield Moment("log", Event("log", time, "", service), lines=[*own])

    def until(time: float) -> Iterator[Moment]:
        while replies and replies[0][0] <= time:
            yield from logged(replies[0][0])
            yield Moment("reply", heapq.heappop(replies)[2])
        yield from logged(time)

    def checks() -> Iterator[Moment]:
        while held:
            yield Moment("event", held.pop(0))

    for place, event in enumerate(events):
        if event.type == "task":
            held.append(event)
            continue
        yield from until(event.at)
        yield from checks()
        yield Moment("event", event)
        if event.type == "exchange" and event.ended is not None:
            late = releases.get(event.number, 0) + 1e-9 if event.is_late else 0
            heapq.heappush(replies, (max(event.ended, late), -place, event))
    yield from until(inf)
    yield from checks()
