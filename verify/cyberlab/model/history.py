"""The events of one run in one order. It only grows; exchanges and tasks are views over it."""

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
            replies[event.delivery], slowest = (
                event.reply,
                max(slowest, event.at - deliveries[event.delivery - 1]),
            )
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
        self._by_kind: dict[type, list[Event]] = {}
        self._exchanges: dict[int, tuple[e.Sent, Phase, list[Event]]] = {}
        self._changes: dict[str, list[int]] = {}
        self._tasks: dict[int, tuple[e.TaskBegan, Phase]] = {}
        self._endings: dict[int, e.TaskEnded] = {}
        self._bytes = 0

    def append(self, event: Event) -> None:
        match event:
            case e.Sent():
                if not self._has_room_for(event.request):
                    return
                self._exchanges[event.exchange] = event, self.phase, []
                self._changes.setdefault(event.link, []).append(event.exchange)
            case e.Answered() if not self._has_room_for(event.reply):
                return
            case e.Delivered() | e.Answered() | e.Returned() | e.Hidden() | e.FaultEvent(state="fired"):
                if self.overflow:
                    return
                if entry := self._exchanges.get(event.exchange or 0):
                    entry[2].append(event)
                    self._changes[entry[0].link].append(entry[0].exchange)
            case e.TaskBegan():
                self._tasks[event.task] = event, self.phase
            case e.TaskEnded():
                self._endings[event.task] = event
            case e.PhaseBegan():
                self.phase = event.phase
        self._events.append(event)
        self._by_kind.setdefault(type(event), []).append(event)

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
        began, phase = self._tasks[number]
        opening = began.at, began.name, began.module, began.where
        if (ended := self._endings.get(number)) is None:
            return TaskRecord(*opening, began.check, phase)
        seconds = round(ended.at - began.at, 6)
        return TaskRecord(*opening, ended.check, phase, ended.result, seconds, ended.detail, ended.observed)

    def ended_tasks(self) -> list[TaskRecord]:
        return [*map(self.task, self._endings)]

    def _has_room_for(self, message: Message) -> bool:
        self._bytes += len(message.body) + len(encode(message.fields))
        if len(self._exchanges) >= MAX_EXCHANGES:
            self.overflow = f"the trace reached its limit of {MAX_EXCHANGES:,} exchanges"
        elif self._bytes > MAX_RECORDED_BYTES:
            self.overflow = f"the trace reached its limit of {MAX_RECORDED_BYTES >> 20} MiB"
        return self.overflow is None
