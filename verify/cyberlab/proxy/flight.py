"""Requests in flight: what the proxy knows of each, and the events that it records for it."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from cyberlab.model import events
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.faults import Traits
from cyberlab.model.messages import Message
from cyberlab.model.types import CLIENT, link_name
from cyberlab.protocols.base import Reply, Request
from cyberlab.runtimes.base import Journal, Service

_RECORD_EVERY = 0.25
"""Seconds between two records of a reply that is still growing."""


class Link:
    def __init__(self, caller: Service | None, callee: Service) -> None:
        """The caller is `None` on the playbook's own links."""
        self.caller = caller
        self.callee = callee
        self.name = link_name(caller.name if caller else CLIENT, callee.name)


@dataclass(slots=True, eq=False)
class InFlightRequest:
    number: int
    link: Link
    request: Request
    routine: bool
    deliveries: int = 0
    is_held: bool = False
    """Whether it waits for a release that only the playbook can give."""
    is_abandoned: bool = False
    """Whether its caller has stopped sending, and has most likely gone."""
    is_answered: bool = False


@dataclass(slots=True, eq=False)
class Delivery:
    """One copy of a request on its way to the callee, and the reply to it."""

    exchange: InFlightRequest
    number: int = 0
    """0 until the callee has been given it."""
    pause: int = 0
    """Which of the callee's pauses it was delivered in, if any."""
    reply: Message | None = None
    so_far: Callable[[], Message] | None = None
    raw: bytearray | None = field(default_factory=bytearray)
    """The reply's bytes, while they are few enough to replay."""
    closes: bool = False
    tail: int = 0
    is_stream: bool = False
    has_ended: bool = False
    is_withheld: bool = False
    """Whether a fault keeps the reply from the caller."""
    is_flowing: bool = False
    """Whether the reply goes on to the caller as it comes."""
    error: str = "connection closed"
    """Why there is no whole reply, if there is none."""

    def latest_reply(self) -> Message | None:
        """Return the whole reply, or else as much of it as has come."""
        return self.reply or (self.so_far() if self.so_far else None)


class Flights:
    """Everything that is under way on a lab's links."""

    def __init__(self, journal: Journal, remember: Callable[[str, Reply], None]) -> None:
        """`remember` takes a link, and a reply on it that could be replayed."""
        self.journal = journal
        self.remember = remember
        self.deliveries: set[Delivery] = set()
        self.in_faults: set[InFlightRequest] = set()
        """The requests that a fault is acting on, or that wait for a late one."""
        self.delayed: set[InFlightRequest] = set()
        """The requests that a fault keeps waiting for a limited time."""
        self.last_traffic = 0.0
        """When an exchange that is not routine last began or changed."""
        self.connection_numbers = count(1)
        self._grown: set[Delivery] = set()
        """The open replies that have grown since they were last recorded."""
        self._recording: asyncio.TimerHandle | None = None
        self._exchange_numbers = count(1)
        self._last_activity = 0.0
        self._tasks: set[asyncio.Task[Any]] = set()
        self._waiters: list[asyncio.Future[None]] = []
        self._failure: BaseException | None = None

    def begin(
        self,
        link: Link,
        connection: int,
        request: Request,
        traits: Traits,
        *,
        routine: bool,
        counts: bool,
    ) -> InFlightRequest:
        exchange = InFlightRequest(next(self._exchange_numbers), link, request, routine)
        now = self.journal.now()
        if not routine:
            self.last_traffic = now
        facts = request.writes, routine, counts, traits
        self.journal.record(
            events.Sent(now, exchange.number, link.name, connection, request.message.recorded(), *facts)
        )
        return exchange

    def delivered(self, delivery: Delivery) -> None:
        delivery.exchange.deliveries = delivery.number = delivery.exchange.deliveries + 1
        delivery.pause = delivery.exchange.link.callee.pause
        self.journal.record(events.Delivered(self.journal.now(), delivery.exchange.number))

    def pushed(self, exchange: InFlightRequest, reply: Message) -> Delivery:
        delivery = Delivery(exchange, reply=reply)
        self.delivered(delivery)
        delivery.pause = 0  # the callee may have sent it before it was paused
        self.ended(delivery)
        return delivery

    def grew(self, delivery: Delivery) -> None:
        self._grown.add(delivery)
        if not self._recording:
            self._recording = asyncio.get_running_loop().call_later(_RECORD_EVERY, self._record_on_timer)
        self.changed(delivery.exchange)

    def ended(self, delivery: Delivery) -> None:
        delivery.has_ended = delivery.exchange.is_answered = True
        delivery.reply = delivery.latest_reply()
        self.deliveries.discard(delivery)
        self._grown.discard(delivery)
        if delivery.number > 1:
            self.record_open_replies()  # the reply to an earlier copy began first, and may be a stream
        if delivery.reply:
            self._answered(delivery, delivery.reply)
        self.changed(delivery.exchange)

    def returned(self, exchange: InFlightRequest, got: int | Message | None, *, final: bool = True) -> None:
        got = got.recorded() if isinstance(got, Message) else got
        self.journal.record(events.Returned(self.journal.now(), exchange.number, got, final))

    def record_open_replies(self) -> None:
        """Record what streams have carried so far, because a check may be about to look."""
        while self._grown:
            delivery = self._grown.pop()
            assert delivery.so_far
            self._answered(delivery, delivery.so_far())
            if delivery.is_flowing:
                self.returned(delivery.exchange, delivery.number, final=False)

    def changed(self, exchange: InFlightRequest | None = None) -> None:
        """Wake whatever waits for the traffic to change. A change to an exchange also ends a quiet spell."""
        if exchange and not exchange.routine:
            self.last_traffic = self.journal.now()
            self.touch()
        while self._waiters:
            if not (waiter := self._waiters.pop()).done():
                waiter.set_result(None)

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Say whether the condition came to hold in time."""
        try:
            async with asyncio.timeout(timeout):
                while not condition():
                    self._waiters.append(waiter := asyncio.get_running_loop().create_future())
                    await waiter
        except TimeoutError:
            return False
        return True

    async def until_silent_for(self, seconds: float, timeout: float) -> None:
        deadline = self.journal.now() + timeout
        while (left := min(self.last_traffic + seconds, deadline) - self.journal.now()) > 0:
            await asyncio.sleep(left)

    @contextmanager
    def timed(self, exchange: InFlightRequest) -> Iterator[None]:
        self.delayed.add(exchange)
        try:
            yield
        finally:
            self.delayed.remove(exchange)
            self.changed(exchange)

    def touch(self) -> None:
        """Start the wait for a quiet lab anew."""
        self._last_activity = self.journal.now()

    def is_quiet_for(self, seconds: float) -> bool:
        """An open stream is quiet while it carries nothing."""
        if self.delayed or any(not (each.routine or each.is_held) for each in self.in_faults):
            return False
        for delivery in self.deliveries:
            exchange = delivery.exchange
            is_forgotten = exchange.is_abandoned and not exchange.request.writes
            if not (exchange.routine or is_forgotten or delivery.is_stream):
                return False
        return self.journal.now() - self._last_activity >= seconds

    def unanswered(self) -> list[InFlightRequest]:
        """Return the requests that a callee is still working on. A paused one is working on nothing."""
        working = (each.exchange for each in self.deliveries if not each.is_stream)
        return [exchange for exchange in working if not exchange.link.callee.pause]

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def fail(self, error: BaseException) -> None:
        self._failure = self._failure or error

    def check(self) -> None:
        """Raise what went wrong in the proxy itself, since its record can no longer be trusted."""
        if isinstance(self._failure, CouldNotRun):
            raise self._failure
        if self._failure:
            raise RuntimeError("the proxy failed") from self._failure

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _record_on_timer(self) -> None:
        self._recording = None
        self.record_open_replies()

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)
        self.changed()

    def _answered(self, delivery: Delivery, reply: Message) -> None:
        number, callee = delivery.exchange.number, delivery.exchange.link.callee
        if delivery.pause and delivery.pause == callee.pause:
            self.journal.record(events.ServiceEvent(self.journal.now(), callee.name, "survived"))
        self.journal.record(events.Answered(self.journal.now(), number, delivery.number, reply.recorded()))
