"""A caller's connection, paired with one to the callee.

Without a fault, bytes pass both ways as they come, and either side's close reaches the other. A request that
meets a fault holds up what follows it, as a lost packet does, until the fault is done with it. On a multiplexed
connection it holds up only its own lane, and only until the callee has it.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Collection, Coroutine, Iterator
from functools import partial
from itertools import takewhile
from typing import Protocol

from cyberlab import protocols
from cyberlab.model.messages import MAX_BUFFERED_BODY
from cyberlab.protocols import base
from cyberlab.protocols.base import Answer, Codec, Item, Passed, Push, Reply, Request, Substitute, Unreadable
from cyberlab.proxy.callee import STREAM_AFTER, CalleeSide, Receiver
from cyberlab.proxy.caller import Caller, CallerSide
from cyberlab.proxy.flight import Delivery, Flights, InFlightRequest, Link
from cyberlab.proxy.sockets import Socket

ABANDONED_FOR = 30
"""Seconds for which the callee's side stays open after its caller has left, so that its reply is on record."""
_SILENT_FOR = 0.5
"""Seconds after which a caller that has sent nothing is connected anyway, in case the callee speaks first."""
_WAIT_FOR_OTHER_LANES = 0.2
"""Seconds for which a fault on a multiplexed connection waits for the replies that it would cut off too."""
_EVERY_LANE = 0

Treatment = Callable[[], Coroutine[None, None, None]]
"""What must be done with a request that meets a fault, or that has to wait for one."""


class Gate(Protocol):
    """What a connection asks of the proxy."""

    flights: Flights

    def admit(
        self, connection: "Connection", request: Request, *, pushed: bool = False
    ) -> tuple[InFlightRequest, Treatment | None]:
        """Record a request. Unless it is simply to be forwarded, also return what must be done with it."""

    def forget(self, connection: "Connection") -> None: ...


class Connection(Receiver):
    def __init__(self, gate: Gate, link: Link, codec: Codec, caller: Caller | None = None) -> None:
        """Without a `caller`, the caller is on the socket `self.caller.end`, which is still to be connected."""
        self.link = link
        self.number = next(gate.flights.connection_numbers)
        self.caller = CallerSide(gate.flights, caller or Socket(self._from_caller, self._accepted))
        self.polled = False
        """Whether its requests are routine, whatever they are."""
        self.made_after: int | None = None
        """How many exchanges a schedule had counted on its link when a listener took it."""
        self.has_work = False
        """Whether anything in its latest transaction was not routine."""
        self.is_closed = False
        self.is_kept = False
        """Whether the callee's side must stay open for a late request."""
        self.died_with_callee = False
        """Whether the callee's side ended because the callee was killed."""
        self._gate = gate
        self._flights = gate.flights
        self._codec = codec
        self._callee: CalleeSide | None = None
        self._queue: deque[Item] = deque()
        self._held: dict[int, tuple[InFlightRequest, list[Item]]] = {}
        """By lane, the request that holds it up, and what has followed on it."""
        self._fault_tasks: dict[InFlightRequest, asyncio.Task[object]] = {}
        self._pushes: dict[InFlightRequest, Delivery] = {}
        """The pushed exchanges that a fault is acting on."""
        self._is_unreadable = False
        self._first_bytes: bytes | None = None
        self._caller_has_ended = False
        self._callee_has_ended = False

    @property
    def protocol(self) -> base.Protocol:
        return self._codec.switched_to or self.link.callee.protocol

    @property
    def is_in_fault(self) -> bool:
        return bool(self._fault_tasks)

    @property
    def is_reusable(self) -> bool:
        has_ended = self._caller_has_ended or self._callee_has_ended or self.caller.got_last_reply
        return not (has_ended or self._is_unreadable)

    def submit(self, item: Item) -> None:
        self._queue.append(item)
        self._advance()

    def caller_gave_up(self) -> None:
        self.caller.leaves(self._open, "timeout")
        self._from_caller(b"")

    # The steps of a fault

    async def await_turn(self, exchange: InFlightRequest) -> bool:
        """Wait for the replies to earlier requests, and say whether the connection can carry another."""
        if exchange in self._pushes:
            return True
        await self._flights.until(
            lambda: all(each.is_stream and self.protocol.has_sessions for each in self._open),
            _WAIT_FOR_OTHER_LANES if self.protocol.is_multiplexed else None,
        )
        self.free_callee()
        return not (self._callee_is_done or self._is_unreadable)

    def forward(self, exchange: InFlightRequest) -> None:
        if push := self._pushes.get(exchange):
            self.caller.release(push)
        else:
            self._paired().deliver(Delivery(exchange, is_flowing=not self.caller.is_gone))

    def deliver(self, exchange: InFlightRequest) -> Delivery:
        """Give the callee the request, and withhold its reply."""
        if push := self._pushes.get(exchange):
            return push
        delivery = Delivery(exchange, is_withheld=True)
        if not self.protocol.is_multiplexed:
            self.caller.pass_on(b"", delivery)
        self._paired().deliver(delivery)
        if self.is_kept and exchange.request.is_open:  # the rest of its call will never come
            asyncio.get_running_loop().call_later(STREAM_AFTER, self._paired().socket.half_close)
        if self.protocol.is_multiplexed:
            self._resume(exchange)
        self._advance()
        return delivery

    def has_given_up(self, exchange: InFlightRequest) -> bool:
        return self._caller_has_ended or exchange.request not in self.caller.awaited

    def respond(self, exchange: InFlightRequest, reply: Reply | Substitute) -> None:
        """Give the caller a reply that is not the callee's own to its request."""
        if isinstance(reply, Substitute):
            if self._paired().pass_on(Passed(reply.request.raw, reply.request)):
                self.caller.returned(exchange, reply.reply, reply.reply, "connection closed")
            else:
                self.close()
            return
        got = reply.message if self.caller.write(reply.raw) else None
        self.caller.returned(exchange, got, got, "connection closed")
        if reply.closes or exchange.request.closes or self._is_unreadable or self.protocol.has_sessions:
            self.close()
        else:
            self._disconnect_callee()
            self.caller.discard()

    def free_callee(self) -> None:
        """Close an idle connection, as the callee may serve one at a time. A delivery connects again."""
        if self._callee and not (self.protocol.has_sessions or self._callee.open or self._is_unreadable):
            self._disconnect_callee()

    def hang_up(self, error: str = "connection closed") -> None:
        """Close the caller's side alone."""
        self._caller_has_ended = True
        self.caller.end.close()
        self.caller.leaves(self._open, error)
        lost, self._queue = [*self._queue], deque()
        for _, following in self._held.values():
            lost += following
            following[:] = takewhile(lambda item: isinstance(item, Passed), [*following])
        for request in lost:
            if isinstance(request, Request):
                exchange = self._flights.begin(
                    self.link, self.number, request, self.protocol.traits, routine=self.polled, counts=False
                )
                self._flights.returned(exchange, None)

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            for task in {*self._fault_tasks.values()} - {asyncio.current_task()}:
                task.cancel()
            self._disconnect_callee()
            self.hang_up()
            self._gate.forget(self)

    # What the callee does

    def on_bytes(self, raw: bytes, delivery: Delivery | None) -> None:
        self.caller.pass_on(raw, delivery)
        if self.caller.backlog > MAX_BUFFERED_BODY:
            self._disconnect_callee(f"the reply is over the limit of {MAX_BUFFERED_BODY >> 20} MiB")
        is_endless = self._is_unreadable or (delivery and delivery.is_stream)
        if is_endless and self.caller.is_gone and not (self._fault_tasks or self.is_kept):
            self.close()

    def on_change(self, delivery: Delivery) -> None:
        if delivery.has_ended:
            delivery.closes |= not (
                self.protocol.is_multiplexed or (delivery.reply and delivery.reply.complete)
            )
            self.caller.pass_on(None, delivery)
        self._close_if_done()

    def on_push(self, push: Push) -> None:
        request = Request(b"", push.request, push.writes, continues=push.continues, is_routine=push.is_routine)
        exchange, treatment = self._admit(request, pushed=True)
        delivery = self._flights.pushed(exchange, push.reply)
        if treatment:
            self._pushes[exchange], delivery.is_withheld = delivery, True
            self._begin(exchange, treatment)
        self.on_bytes(push.raw, delivery)
        self.on_change(delivery)

    def on_unreadable(self) -> None:
        self._is_unreadable = True
        if raw := self._codec.stop_reading(caller=True):
            self.submit(Passed(raw))

    def on_callee_closed(self) -> None:
        self._callee_has_ended, self.died_with_callee = True, self.link.callee.was_killed
        self._close_if_done()

    # What the caller does

    def _accepted(self) -> None:
        if self.protocol.has_sessions:
            self._paired()
        else:
            asyncio.get_running_loop().call_later(_SILENT_FOR, self._pair_if_silent)

    def _pair_if_silent(self) -> None:
        if self._first_bytes is None and not self.is_closed:
            self._paired()

    def _from_caller(self, data: bytes) -> None:
        self._first_bytes = self._first_bytes or data[:32]
        self._queue += self._codec.from_caller(data)
        if not data:
            self._caller_has_ended = True
            self._flights.changed()
        self._advance()

    def _advance(self) -> None:
        while self._queue and (_EVERY_LANE not in self._held or self._is_the_rest(self._queue[0])):
            item = self._queue.popleft()
            if isinstance(item, Request | Passed) and item.lane and item.lane in self._held:
                self._held[item.lane][1].append(item)
            elif isinstance(item, Request):
                self._take(item)
            elif isinstance(item, Passed):
                self._pass_on(item)
            elif isinstance(item, Answer):
                self.caller.write(item.raw)
            elif isinstance(item, Unreadable):
                self._is_unreadable = True
                self.on_bytes(self._codec.stop_reading(caller=False), None)
                self._paired().note_unreadable(self._explained(item))
        self._close_if_done()

    def _is_the_rest(self, item: Item) -> bool:
        """The callee cannot answer a request of which it has only the first piece."""
        return isinstance(item, Request) and item.continues and any(each.is_withheld for each in self._open)

    def _take(self, request: Request) -> None:
        if self._callee_is_done:
            self._queue.appendleft(request)
            self.close()
            return
        exchange, treatment = self._admit(request)
        if treatment:
            self._held[request.lane] = exchange, []
            self._begin(exchange, treatment)
        else:
            self.forward(exchange)

    def _pass_on(self, item: Passed) -> None:
        callee = self._paired()
        if item.cancels:
            self.caller.cancels(item.cancels, callee.open.get(item.cancels))
        if not callee.pass_on(item) and self._callee_has_ended:
            self.close()

    def _admit(self, request: Request, *, pushed: bool = False) -> tuple[InFlightRequest, Treatment | None]:
        exchange, treatment = self._gate.admit(self, request, pushed=pushed)
        self.caller.awaited[request] = exchange
        return exchange, treatment

    def _explained(self, reason: Unreadable) -> Unreadable:
        seems = protocols.recognise(self._first_bytes or b"")
        if seems is None or protocols.named(seems) is self.link.callee.protocol:
            return reason
        return Unreadable(f"{reason}; {self.link.callee.name} seems to need `protocol: {seems}`")

    def _begin(self, exchange: InFlightRequest, treatment: Treatment) -> None:
        self._flights.in_faults.add(exchange)
        self._fault_tasks[exchange] = task = self._flights.spawn(treatment())
        task.add_done_callback(partial(self._fault_ended, exchange))

    def _fault_ended(self, exchange: InFlightRequest, task: asyncio.Task[object]) -> None:
        del self._fault_tasks[exchange]
        self._pushes.pop(exchange, None)
        self._flights.in_faults.discard(exchange)
        self._flights.changed(exchange)
        if task.cancelled() or task.exception():
            self.close()
        elif not self.is_closed:
            if not self.is_kept:
                self._resume(exchange)
            self._advance()

    def _resume(self, exchange: InFlightRequest) -> None:
        holder, following = self._held.get(exchange.request.lane, (None, []))
        if holder is exchange:
            del self._held[exchange.request.lane]
            self._queue.extendleft(reversed(following))

    # The end

    def _close_if_done(self) -> None:
        """Pass on either side's close, as soon as that loses nothing that belongs on record."""
        if self.is_closed or self._fault_tasks or self.is_kept:
            return
        if not self._callee_is_done:
            if self._caller_has_ended and not self._queue:
                self._abandon()
        elif self._is_unreadable and not self._caller_has_ended and isinstance(self.caller.end, Socket):
            self.caller.end.half_close()  # the callee may still be listening
        else:
            self.close()

    def _abandon(self) -> None:
        """Keep the callee's side open while replies are to come that belong on record."""
        callee, newest = self._callee, next(self._worth_recording(), None)
        if not callee or not (newest or self._is_unreadable):
            self.close()
            return
        if all(each.is_stream or each.exchange.routine for each in self._worth_recording()):
            callee.socket.half_close()
        if newest and not newest.exchange.is_abandoned:
            asyncio.get_running_loop().call_later(ABANDONED_FOR, callee.socket.half_close)
            for delivery in self._worth_recording():
                delivery.exchange.is_abandoned = True

    def _worth_recording(self) -> Iterator[Delivery]:
        """Yield the open deliveries that are worth waiting for, newest first.

        On a multiplexed connection only writes are, since it would go on taking work for its dead caller.
        """
        for delivery in reversed(self._callee.open.values()) if self._callee else ():
            if not self.protocol.is_multiplexed or (
                delivery.exchange.request.writes and not delivery.is_stream
            ):
                yield delivery

    @property
    def _open(self) -> Collection[Delivery]:
        return self._callee.open.values() if self._callee else ()

    @property
    def _callee_is_done(self) -> bool:
        return self._callee_has_ended or (self.caller.got_last_reply and not self._callee)

    def _paired(self) -> CalleeSide:
        if not self._callee:
            self._callee = CalleeSide(self._flights, self.link, self.number, self._codec, self)
            if isinstance(end := self.caller.end, Socket):
                end.source, self._callee.socket.source = self._callee.socket, end
        return self._callee

    def _disconnect_callee(self, error: str = "connection closed") -> None:
        if callee := self._callee:
            self._callee, self._callee_has_ended = None, False
            callee.close(error)
            self._codec.reconnect()
