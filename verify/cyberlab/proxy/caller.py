"""What a caller gets from the proxy, and the record of that.

A caller gets its callee's bytes in their order. So while a fault withholds one reply, all that the callee sends
after it waits too, as it would behind a lost packet.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Protocol

from msgspec import structs

from cyberlab.model.messages import Message
from cyberlab.protocols.base import Request
from cyberlab.proxy.flight import Delivery, Flights, InFlightRequest


class Caller(Protocol):
    def write(self, data: bytes) -> bool: ...

    def close(self) -> None: ...


class CallerSide:
    def __init__(self, flights: Flights, end: Caller) -> None:
        self.end = end
        self.is_gone = False
        self.got_last_reply = False
        """Whether it got a reply that was cut off, or that said that the connection would close."""
        self.awaited: dict[Request, InFlightRequest] = {}
        """The requests for which it has neither got a reply nor lost the connection, oldest first."""
        self.backlog = 0
        """How many bytes are waiting."""
        self.on_return: Callable[[int, Message | None, str], None] = lambda exchange, reply, error: None
        self._flights = flights
        self._waiting: deque[tuple[bytes | None, Delivery | None]] = deque()
        """Bytes, each with the reply that they belong to. `None` in their place marks a reply's end."""

    @property
    def is_stalled(self) -> bool:
        return bool(self._waiting)

    def write(self, raw: bytes) -> bool:
        """Write ahead of whatever is waiting, and say whether the caller was still there."""
        self.is_gone = self.is_gone or (bool(raw) and not self.end.write(raw))
        return not self.is_gone

    def pass_on(self, raw: bytes | None, delivery: Delivery | None = None) -> None:
        if self._waiting or (delivery and delivery.is_withheld):
            self._waiting.append((raw, delivery))
            self.backlog += len(raw or b"")
            if delivery and raw:
                delivery.is_flowing = False
        elif raw is not None:
            is_there = self.write(raw)
            if delivery and (is_there or not delivery.is_stream):
                delivery.is_flowing = is_there
        elif delivery:
            got = delivery.reply if delivery.is_flowing else None
            self.returned(delivery.exchange, got and delivery.number, got, delivery.error)
            self.got_last_reply |= delivery.closes

    def release(self, delivery: Delivery) -> None:
        delivery.is_withheld = False
        waiting, self._waiting, self.backlog = self._waiting, deque(), 0
        for part in waiting:
            self.pass_on(*part)
        if delivery.so_far and not delivery.has_ended:
            self._flights.grew(delivery)

    def cut_off(self, delivery: Delivery) -> None:
        """Pass on a withheld reply up to the middle of its body, or all but one byte if it has none.

        Other replies that came before that point arrive too. A reply with no bytes of its own shares the next.
        """
        if not (reply := delivery.latest_reply()):
            return
        sizes = {at: len(raw) for at, (raw, of) in enumerate(self._waiting) if raw and of is delivery}
        sizes = sizes or next(({at: len(raw)} for at, (raw, _) in enumerate(self._waiting) if raw), {})
        missing = max(reply.size // 2, 1) + (delivery.tail if reply.size else 0)
        left = sum(sizes.values()) - missing
        waiting, self._waiting, self.backlog = self._waiting, deque(), 0
        for at, (raw, of) in enumerate(waiting):
            if left <= 0 or self.is_stalled:
                break
            if raw and at in sizes:
                self.write(raw[:left])
                left -= len(raw)
            elif of is not delivery:
                self.pass_on(raw, of)
        if left <= 0 and not self.is_gone:
            got = structs.replace(reply, body=reply.body[: len(reply.body) // 2], complete=False)
            self.returned(delivery.exchange, got, None, "connection closed")

    def discard(self) -> None:
        self._waiting.clear()
        self.backlog = 0

    def returned(
        self, exchange: InFlightRequest, got: int | Message | None, reply: Message | None, error: str
    ) -> None:
        if self.awaited.pop(exchange.request, None):
            self._flights.returned(exchange, got)
            self.on_return(exchange.number, reply, error)

    def cancels(self, request: Request, delivery: Delivery | None) -> None:
        self._record_partial_replies(filter(None, [delivery]), "cancelled")
        if exchange := self.awaited.get(request):
            self.returned(exchange, None, None, "cancelled")
        self._flights.changed()

    def _record_partial_replies(self, deliveries: Iterable[Delivery], error: str) -> None:
        """Record how much of each reply the caller had got."""
        for delivery in deliveries:
            got = delivery.so_far() if delivery.is_flowing and delivery.so_far else None
            self.returned(delivery.exchange, got, None, error)
            delivery.is_flowing = False

    def leaves(self, deliveries: Iterable[Delivery], error: str) -> None:
        self.is_gone = True
        self._record_partial_replies(deliveries, error)
        for exchange in [*self.awaited.values()]:
            self.returned(exchange, None, None, error)
