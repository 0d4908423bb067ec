"""The proxy's connection to a callee: it delivers requests, and records each reply."""

import asyncio
import ssl
from collections import OrderedDict

from cyberlab.model import events
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.messages import MAX_RECORDED_BODY
from cyberlab.protocols.base import Codec, Passed, Push, Reply, Request, Unreadable
from cyberlab.proxy.flight import Delivery, Flights, Link
from cyberlab.proxy.sockets import Socket, asking_for

STREAM_AFTER = 2
"""Seconds after which a reply of no stated length that has not ended is taken for a stream."""


class Receiver:
    """A receiver gets what a callee sends. This base class discards it, as for a copy that no caller awaits."""

    def on_bytes(self, raw: bytes, delivery: Delivery | None) -> None:
        pass

    def on_change(self, delivery: Delivery) -> None:
        """The reply has ended, or has turned out to be a stream."""

    def on_push(self, push: Push) -> None:
        pass

    def on_unreadable(self) -> None:
        pass

    def on_callee_closed(self) -> None:
        """The callee will send no more."""


class CalleeSide:
    def __init__(self, flights: Flights, link: Link, number: int, codec: Codec, receiver: Receiver) -> None:
        self.socket = Socket(self._receive, self._connected)
        self.open: OrderedDict[Request, Delivery] = OrderedDict()
        """Oldest first. To find its first entry, a plain dict would pass over all that were removed."""
        self._flights = flights
        self._link = link
        self._number = number
        self._codec = codec
        self._receiver = receiver
        self._is_connected = False
        self._has_ended = False
        flights.spawn(self._connect())

    def deliver(self, delivery: Delivery) -> Delivery:
        request = delivery.exchange.request
        self.open[request] = delivery
        if self._codec.switched_to or self._link.callee.protocol.has_sessions:
            delivery.raw = None  # no reply is replayed into a session
        self._flights.deliveries.add(delivery)
        self._codec.delivered(request)
        if self._has_ended:
            self._give_up("connection closed")
        elif self.socket.write(request.raw) and self._is_connected:
            self._delivered(delivery)
        return delivery

    def pass_on(self, item: Passed) -> bool:
        """Say whether the callee was still there to take the bytes."""
        if item.awaits:
            self._codec.delivered(item.awaits)
        if item.cancels and item.cancels in self.open:
            self._end(item.cancels, "cancelled")
        return self.socket.write(item.raw)

    def close(self, error: str = "connection closed") -> None:
        self._has_ended = True
        self.socket.close()
        self._give_up(error)

    def note_unreadable(self, reason: Unreadable) -> None:
        now = self._flights.journal.now()
        event = events.UnreadTraffic(now, self._link.name, self._number, str(reason))
        self._flights.journal.record(event)
        self._give_up(f"the reply could not be read: {reason}")

    async def _connect(self) -> None:
        callee, alpn = self._link.callee, self._codec.switched_to and self._codec.switched_to.alpn
        tls = asking_for(alpn, callee.tls) if alpn and callee.tls else callee.tls
        try:
            await asyncio.get_running_loop().create_connection(
                lambda: self.socket, callee.host, callee.port, ssl=tls
            )
        except OSError as error:
            if not self.socket.is_closed:
                self.close(
                    "connection refused" if isinstance(error, ConnectionRefusedError) else "connection closed"
                )
                self._receiver.on_callee_closed()
            if not isinstance(error, ConnectionError | TimeoutError | ssl.SSLError):
                raise CouldNotRun(f"the proxy could not connect to {callee.name}: {error}") from None

    def _connected(self) -> None:
        self._is_connected = True
        for delivery in [*self.open.values()]:
            self._delivered(delivery)

    def _delivered(self, delivery: Delivery) -> None:
        self._flights.delivered(delivery)
        if delivery.exchange.request.is_one_way:
            self._end(delivery.exchange.request, "no reply")

    def _receive(self, data: bytes) -> None:
        for item in self._codec.from_callee(data):
            if isinstance(item, Reply):
                self._reply(item)
            elif isinstance(item, Push):
                self._receiver.on_push(item)
            elif isinstance(item, Passed):
                self._receiver.on_bytes(item.raw, None)
            elif isinstance(item, Unreadable):
                self._receiver.on_unreadable()
                self.note_unreadable(item)
        if not data:
            self._has_ended = True
            self._give_up("connection closed")
            self._receiver.on_callee_closed()

    def _reply(self, part: Reply) -> None:
        if not (delivery := self.open.get(part.request)):  # it answers the start of a request that a fault has
            self._receiver.on_bytes(part.raw, None)
            return
        if delivery.raw is not None:
            delivery.raw += part.raw
            if len(delivery.raw) > 2 * MAX_RECORDED_BODY:
                delivery.raw = None
        if part.message:
            del self.open[part.request]
            delivery.reply, delivery.closes, delivery.tail = part.message, part.closes, part.tail
            self._flights.ended(delivery)
            if (
                delivery.raw is not None
                and part.message.size <= MAX_RECORDED_BODY
                and not self._codec.switched_to
            ):
                self._flights.remember(
                    self._link.name, Reply(part.request, bytes(delivery.raw), part.message, closes=part.closes)
                )
        elif part.so_far:
            if (part.streams and not delivery.is_stream) or (part.may_stream and not delivery.so_far):
                asyncio.get_running_loop().call_later(
                    0 if part.streams else STREAM_AFTER, self._streams, delivery
                )
            delivery.so_far = part.so_far
            self._flights.grew(delivery)
        self._receiver.on_bytes(part.raw, delivery)
        if part.message:
            self._receiver.on_change(delivery)

    def _streams(self, delivery: Delivery) -> None:
        if not (delivery.has_ended or delivery.is_stream):
            delivery.is_stream = delivery.exchange.is_answered = True
            self._flights.changed(delivery.exchange)
            self._receiver.on_change(delivery)

    def _give_up(self, error: str) -> None:
        while self.open:
            self._end(next(iter(self.open)), error)

    def _end(self, request: Request, error: str) -> None:
        delivery = self.open.pop(request)
        delivery.error = error
        self._flights.ended(delivery)
        self._receiver.on_change(delivery)
