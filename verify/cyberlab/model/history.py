"""The events of one run in one order. It only grows; exchanges and tasks are views over it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from msgspec.msgpack import encode

from cyberlab.model import events as e
from cyberlab.model.events import Event, Phase, TaskResult
from cyberlab.model.messages import Message
from cyberlab.model.types import Json

MAX_EXCHANGES = 250_000
MAX_RECORDED_BYTES = 512 * 1024 * 1024

T = TypeVar("T", bound=Event)

_OF_AN_EXCHANGE = (e.Sent, e.Delivered, e.Answered, e.Returned, e.Hidden)


class Exchange(NamedTuple):
    """One request on a link, and what had become of it when the view was made."""

    sent: e.Sent
    phase: Phase
    fault: str | None
    deliveries: int
    reply: Message | None
    """The callee's first reply, whether or not the caller got it."""
    caller_got: Message | None
    ended: float | None
    """When the caller had the whole reply, or lost its connection."""
    seconds_in_callee: float
    is_hidden: bool

    @property
    def number(self) -> int:
        return self.sent.exchange

    @property
    def link(self) -> str:
        return self.sent.link

    @property
    def request(self) -> Message:
        return self.sent.request


def _exchange_of(sent: e.Sent, phase: Phase, later: Sequence[Event]) -> Exchange:
    fault, got, ended, slowest, is_hidden = None, None, None, 0.0, False
    deliveries: list[float] = []
    replies: dict[int, Message] = {}
    for event in later:
        if isinstance(event, e.Delivered):
            deliveries.append(event.at)
        elif isinstance(event, e.Answered):
            replies[event.delivery] = event.reply
            slowest = max(slowest, event.at - deliveries[event.delivery - 1])
        elif isinstance(event, e.Returned):
            got, ended = event.got, event.at if event.final else None
        elif isinstance(event, e.FaultEvent):
            fault = event.do
        else:
            is_hidden = True
    first, got = next(iter(replies.values()), None), replies[got] if isinstance(got, int) else got
    return Exchange(sent, phase, fault, len(deliveries), first, got, ended, slowest, is_hidden)


class TaskRecord(NamedTuple):
    at: float
    name: str
    module: str
    where: str
    check: bool
    phase: Phase
    result: TaskResult = "inconclusive"
    seconds: float = 0.0
    detail: str | None = None
    observed: dict[str, Json] | None = None

    @property
    def went_wrong(self) -> bool:
        return self.result in ("failed", "inconclusive")


class History:
    def __init__(self) -> None:
        self.phase: Phase = "start"
        self.overflow: str | None = None
        """Which limit it has reached. From then on it takes no more traffic."""
        self._events: list[Event] = []
        self._by_kind: dict[type, list[Event]] = defaultdict(list)
        self._exchanges: dict[int, tuple[e.Sent, Phase, list[Event]]] = {}
        self._changes: dict[str, list[int]] = defaultdict(list)
        self._tasks: dict[int, TaskRecord] = {}
        self._ended: list[TaskRecord] = []
        self._bytes = 0

    def append(self, event: Event) -> None:
        if type(event) is e.TaskBegan:
            opening = event.at, event.name, event.module, event.where, event.check, self.phase
            self._tasks[event.task] = TaskRecord(*opening)
        elif type(event) is e.TaskEnded:
            began = self._tasks[event.task]
            ending = event.result, round(event.at - began.at, 6), event.detail, event.observed
            self._tasks[event.task] = record = TaskRecord(*began[:4], event.check, began.phase, *ending)
            self._ended.append(record)
        elif type(event) is e.PhaseBegan:
            self.phase = event.phase
        elif isinstance(event, _OF_AN_EXCHANGE) or (type(event) is e.FaultEvent and event.state == "fired"):
            if type(event) is e.Sent or type(event) is e.Answered:
                self._check_limits(event)
            if self.overflow:
                return
            if type(event) is e.Sent:
                self._exchanges[event.exchange] = event, self.phase, []
                self._changes[event.link].append(event.exchange)
            elif entry := self._exchanges.get(event.exchange or 0):
                entry[2].append(event)
                self._changes[entry[0].link].append(entry[0].exchange)
        self._events.append(event)
        self._by_kind[type(event)].append(event)

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events)

    def of(self, kind: type[T]) -> Sequence[T]:
        return self._by_kind.get(kind, ())  # type: ignore[return-value]

    def with_phases(self) -> Iterator[tuple[Phase, Event]]:
        phase: Phase = "start"
        for event in self._events:
            if isinstance(event, e.PhaseBegan):
                phase = event.phase
            yield phase, event

    def exchange(self, number: int) -> Exchange:
        return _exchange_of(*self._exchanges[number])

    def exchanges(self) -> list[Exchange]:
        return [*map(self.exchange, self._exchanges)]

    def changes(self, link: str) -> Sequence[int]:
        """Return the exchange's number for each event on a link, so that a reader can resume."""
        return self._changes.get(link, ())

    def task(self, number: int) -> TaskRecord:
        return self._tasks[number]

    def ended_tasks(self) -> Sequence[TaskRecord]:
        return self._ended

    def _check_limits(self, event: e.Sent | e.Answered) -> None:
        message = event.request if isinstance(event, e.Sent) else event.reply
        self._bytes += len(message.body) + len(encode(message.fields))
        if isinstance(event, e.Sent) and len(self._exchanges) >= MAX_EXCHANGES:
            self.overflow = f"the trace reached its limit of {MAX_EXCHANGES:,} exchanges"
        elif self._bytes > MAX_RECORDED_BYTES:
            self.overflow = f"the trace reached its limit of {MAX_RECORDED_BYTES >> 20} MiB"
