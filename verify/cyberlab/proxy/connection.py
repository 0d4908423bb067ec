"""A caller's connection, paired with one to the callee.

Without a fault, bytes pass both ways as they come, and either side's close reaches the other. A request that
meets a fault holds up what follows it on the connection, as a lost packet does, until the fault is done with
it.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Protocol

from cyberlab import protocols
from cyberlab.model.messages import MAX_BUFFERED_BODY, Message
from cyberlab.protocols.base import Answer, Codec, Item, Passed, Push, Reply, Request, Substitute, Unreadable
from cyberlab.proxy.callee import CalleeSide, Receiver
from cyberlab.proxy.flight import Delivery, Flights, InFlightRequest, Link
from cyberlab.proxy.sockets import Socket

ABANDONED_FOR = 30
"""Seconds for which the callee's side stays open after its caller has left, so that its reply is on record."""
_SILENT_FOR = 0.5
"""Seconds after which a caller that has sent nothing is connected anyway, in case the callee speaks first."""


class Caller(Protocol):
    def write(self, data: bytes) -> bool: ...

    def close(self) -> None: ...


class Gate(Protocol):
    """What a connection asks of the proxy."""

    flights: Flights

    def admit(
        self, connection: "Connection", request: Request, *, pushed: bool = False
    ) -> tuple[InFlightRequest, Callable[[], Awaitable[None]] | None]:
        """Record a request. Unless it is simply to be forwarded, also return what must be done with it."""

    def forget(self, connection: "Connection") -> None: ...


class Connection(Receiver):
    def __init__(self, gate: Gate, link: Link, codec: Codec, caller: Caller | None = None) -> None:
        """Without a `caller`, the caller is on the socket `self.caller`, which is still to be connected."""
        self.link = link
        self.number = next(gate.flights.connection_numbers)
        self.caller: Caller = caller or Socket(self._from_caller, self._accepted)
        self.polled = False
        """Whether its requests are routine, whatever they are."""
        self.on_return: Callable[[int, Message | None, str], None] = lambda exchange, reply, error: None
        self.is_closed = False
        self.is_kept = False
        """Whether the callee's side must stay open for a late request."""
        self._gate = gate
        self._flights = gate.flights
        self._codec = codec
        self._has_sessions = link.callee.protocol.has_sessions
        self._callee: CalleeSide | None = None
        self._awaited: dict[InFlightRequest, None] = {}
        """The requests whose caller has not yet got a reply or lost the connection, oldest first."""
        self._queue: deque[Item] = deque()
        self._in_fault: InFlightRequest | None = None
        self._treatment: asyncio.Task[object] | None = None
        self._withheld: bytearray | None = None
        """The callee's bytes, while a fault keeps them from the caller."""
        self._push: Delivery | None = None
        """The push that a fault is acting on."""
        self._is_unreadable = False
        self._first_bytes: bytes | None = None
        self._caller_has_ended = False
        self._caller_is_gone = False
        self._callee_has_ended = False
        self._is_spent = False
        """Whether a reply was cut off, or said that it is the last."""

    def submit(self, item: Item) -> None:
        self._queue.append(item)
        self._advance()

    def caller_gave_up(self) -> None:
        self._caller_is_gone = True
        self._return_nothing("timeout")
        self._from_caller(b"")

    # The steps of a fault

    async def await_turn(self) -> bool:
        """Wait for the replies to earlier requests, and say whether the connection can carry another."""
        earlier = self._callee.open.values() if self._callee else ()
        await self._flights.until(lambda: all(each.is_stream and self._has_sessions for each in earlier))
        self.free_callee()
        return not (self._callee_is_done or self._is_unreadable)

    def forward(self, exchange: InFlightRequest) -> Delivery:
        if push := self._push:
            self.return_withheld(push)
            return push
        delivery = self._paired().deliver(exchange)
        delivery.is_flowing = not self._caller_is_gone
        return delivery

    def deliver(self, exchange: InFlightRequest) -> Delivery:
        """Give the callee the request, and keep all that it sends from the caller."""
        if self._push:
            return self._push
        self._withheld = bytearray()
        delivery = self._paired().deliver(exchange)
        self._deliver_the_rest()
        return delivery

    def return_withheld(self, delivery: Delivery) -> None:
        withheld, self._withheld = bytes(self._withheld or b""), None
        delivery.is_flowing = self._write(withheld)
        if delivery.so_far and not delivery.has_ended:
            self._flights.grew(delivery)
        self.on_change(delivery)

    def respond(self, exchange: InFlightRequest, reply: Reply | Substitute) -> None:
        """Give the caller a reply that is not the callee's own to its request."""
        if isinstance(reply, Substitute):
            if reply.request and self._paired().pass_on(Passed(reply.request.raw, reply.request)):
                self._return(exchange, reply.reply, reply.reply, "connection closed")
            else:
                self.close()
            return
        if not self._has_sessions:
            self._disconnect_callee()
        self._withheld = None
        got = reply.message if self._write(reply.raw) else None
        self._return(exchange, got, got, "connection closed")
        if reply.closes or exchange.request.closes or self._is_unreadable:
            self.close()

    def free_callee(self) -> None:
        """Close an idle connection, as the callee may serve one at a time. A delivery connects again."""
        if self._callee and not (self._has_sessions or self._callee.open or self._is_unreadable):
            self._disconnect_callee()

    def hang_up(self) -> None:
        """Close the caller's side alone."""
        self._caller_is_gone = self._caller_has_ended = True
        self.caller.close()
        self._return_nothing("connection closed")
        while self._queue:
            if isinstance(item := self._queue.popleft(), Request):
                lost = self._flights.begin(self.link, self.number, item, routine=self.polled, counts=False)
                self._flights.returned(lost, None)

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            if self._treatment and self._treatment is not asyncio.current_task():
                self._treatment.cancel()
            self._disconnect_callee()
            self.hang_up()
            self._gate.forget(self)

    @property
    def is_in_fault(self) -> bool:
        return self._in_fault is not None

    @property
    def is_reusable(self) -> bool:
        return not (self._caller_has_ended or self._callee_has_ended or self._is_spent or self._is_unreadable)

    # What the callee does

    def on_bytes(self, raw: bytes, delivery: Delivery | None) -> None:
        if self._withheld is not None:
            self._withheld += raw
            if delivery:
                delivery.is_flowing = False
            if len(self._withheld) > MAX_BUFFERED_BODY:
                self._disconnect_callee(f"the reply is over the limit of {MAX_BUFFERED_BODY >> 20} MiB")
        elif not self._write(raw):
            if delivery and not delivery.is_stream:
                delivery.is_flowing = False
            if not self._in_fault and (self._is_unreadable or (delivery and delivery.is_stream)):
                self.close()

    def on_change(self, delivery: Delivery) -> None:
        if delivery.has_ended and (delivery.is_flowing or delivery.exchange is not self._in_fault):
            got = delivery.reply if delivery.is_flowing else None
            self._return(delivery.exchange, got and delivery.number, got, delivery.error)
        if delivery.has_ended and self._withheld is None:
            self._is_spent |= delivery.closes or not (delivery.reply and delivery.reply.complete)
        self._close_if_done()

    def on_push(self, push: Push) -> None:
        exchange, treatment = self._gate.admit(
            self, Request(b"", push.request, continues=push.continues), pushed=True
        )
        self._awaited[exchange] = None
        delivery = self._flights.pushed(exchange, push.reply)
        if treatment:
            self._push, self._withheld = delivery, bytearray(push.raw)
            self._begin_treatment(exchange, treatment)
        else:
            delivery.is_flowing = True
            self.on_bytes(push.raw, delivery)
            self.on_change(delivery)

    def on_unreadable(self) -> None:
        self._is_unreadable = True
        if raw := self._codec.stop_reading(caller=True):
            self.submit(Passed(raw))

    def on_callee_closed(self) -> None:
        self._callee_has_ended = True
        self._close_if_done()

    # What the caller does

    def _accepted(self) -> None:
        if self._has_sessions:
            self._paired()
        else:
            asyncio.get_running_loop().call_later(_SILENT_FOR, self._pair_if_silent)

    def _pair_if_silent(self) -> None:
        if self._first_bytes is None and not self.is_closed:
            self._paired()

    def _from_caller(self, data: bytes) -> None:
        self._first_bytes = self._first_bytes or data[:32]
        self._queue += self._codec.from_caller(data)
        self._caller_has_ended |= not data
        self._advance()

    def _advance(self) -> None:
        if self._withheld is not None:
            self._deliver_the_rest()
        while self._queue and not self._in_fault:
            item = self._queue.popleft()
            if isinstance(item, Request) and self._callee_is_done:
                self._queue.appendleft(item)
                self.close()
            elif isinstance(item, Request):
                exchange, treatment = self._gate.admit(self, item)
                self._awaited[exchange] = None
                if treatment:
                    self._begin_treatment(exchange, treatment)
                else:
                    self.forward(exchange)
            elif isinstance(item, Passed):
                if not self._paired().pass_on(item) and self._callee_has_ended:
                    self.close()
            elif isinstance(item, Answer):
                self._write(item.raw)
            elif isinstance(item, Unreadable):
                self._is_unreadable = True
                self.on_bytes(self._codec.stop_reading(caller=False), None)
                self._paired().note_unreadable(self._explained(item))
        self._close_if_done()

    def _deliver_the_rest(self) -> None:
        """The callee cannot answer a request of which it has only the first piece."""
        while self._queue and isinstance(rest := self._queue[0], Request) and rest.continues:
            self._queue.popleft()
            exchange, _ = self._gate.admit(self, rest)
            self._awaited[exchange] = None
            self._paired().deliver(exchange)

    def _explained(self, reason: Unreadable) -> Unreadable:
        seems = protocols.recognise(self._first_bytes or b"")
        if seems is None or protocols.named(seems) is self.link.callee.protocol:
            return reason
        return Unreadable(f"{reason}; {self.link.callee.name} seems to need `protocol: {seems}`")

    def _begin_treatment(self, exchange: InFlightRequest, treatment: Callable[[], Awaitable[None]]) -> None:
        self._in_fault = exchange
        self._treatment = self._flights.spawn(self._treat(treatment))

    async def _treat(self, treatment: Callable[[], Awaitable[None]]) -> None:
        try:
            await treatment()
        except Exception:
            self.close()
            raise
        self._in_fault = self._treatment = self._push = None
        self._advance()

    def _close_if_done(self) -> None:
        """Pass on either side's close, as soon as that loses nothing that belongs on record."""
        if self.is_closed or self._in_fault or self.is_kept:
            return
        if not self._callee_is_done:
            if self._caller_has_ended and not self._queue:
                self._abandon()
        elif self._is_unreadable and not self._caller_has_ended and isinstance(self.caller, Socket):
            self.caller.half_close()  # the callee may still be listening
        else:
            self.close()

    @property
    def _callee_is_done(self) -> bool:
        return self._callee_has_ended or (self._is_spent and not self._callee)

    def _abandon(self) -> None:
        callee = self._callee
        if not callee or not (callee.open or self._is_unreadable):
            self.close()
            return
        deliveries = callee.open.values()
        if all(each.is_stream or each.exchange.routine for each in deliveries):
            callee.socket.half_close()
        if not all(each.exchange.is_abandoned for each in deliveries):
            asyncio.get_running_loop().call_later(ABANDONED_FOR, callee.socket.half_close)
        for delivery in deliveries:
            delivery.exchange.is_abandoned = True

    def _paired(self) -> CalleeSide:
        if not self._callee:
            self._callee = CalleeSide(self._flights, self.link, self.number, self._codec, self)
            if isinstance(self.caller, Socket):
                self.caller.source, self._callee.socket.source = self._callee.socket, self.caller
        return self._callee

    def _disconnect_callee(self, error: str = "connection closed") -> None:
        if callee := self._callee:
            self._callee, self._callee_has_ended = None, False
            callee.close(error)
            self._codec.reconnect()

    def _write(self, raw: bytes) -> bool:
        self._caller_is_gone = self._caller_is_gone or (bool(raw) and not self.caller.write(raw))
        return not self._caller_is_gone

    def _return(
        self, exchange: InFlightRequest, got: int | Message | None, reply: Message | None, error: str
    ) -> None:
        if exchange in self._awaited:
            del self._awaited[exchange]
            self._flights.returned(exchange, got)
            self.on_return(exchange.number, reply, error)

    def _return_nothing(self, error: str) -> None:
        for delivery in self._callee.open.values() if self._callee else ():
            if delivery.is_flowing and delivery.so_far:
                self._return(delivery.exchange, delivery.so_far(), None, error)
            delivery.is_flowing = False
        for exchange in list(self._awaited):
            self._return(exchange, None, None, error)
