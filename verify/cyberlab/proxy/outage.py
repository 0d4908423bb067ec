"""The fault `refuse`: a link refuses connections for a moment, beginning with the next one.

A closed port leaves no trace of whom it refused, so the lab could not tell whether anyone had called. The port
therefore first drops connection attempts, which the kernel counts. After the first attempt it closes, and the
caller's kernel is refused when it tries again a second later. The port stays closed a little longer, so that
an immediate retry is refused in every run.
"""

import asyncio
from collections.abc import Callable, Mapping

from cyberlab.model.messages import Message
from cyberlab.protocols.base import Request
from cyberlab.proxy.flight import Flights, Link
from cyberlab.proxy.injection import Armed, record
from cyberlab.proxy.sockets import Listener

_POLL = 0.005


def begin(
    flights: Flights, armed: Armed, listeners: Mapping[Link, Listener], reopen: Callable[[], None]
) -> asyncio.Task[object]:
    def end(_: object) -> None:
        for listener in listeners.values():
            listener.end_outage()
        reopen()

    for listener in listeners.values():
        listener.deafen()
    outage = flights.spawn(_refuse(flights, armed, listeners))
    outage.add_done_callback(end)
    return outage


async def _refuse(flights: Flights, armed: Armed, listeners: Mapping[Link, Listener]) -> None:
    while not (link := next((link for link, each in listeners.items() if each.was_called), None)):
        if not armed.can_fire:
            return
        await asyncio.sleep(_POLL)
    for listener in listeners.values():
        listener.shut_out()
    request, number = Request(b"", Message("connect", {})), next(flights.connection_numbers)
    attempt = flights.begin(link, number, request, link.callee.protocol.traits, routine=False, counts=False)
    armed.fired += 1
    record(flights, armed, "fired", attempt.number)
    flights.returned(attempt, None)
    with flights.timed(attempt):
        await asyncio.sleep(armed.fault.duration)
    record(flights, armed, "ended", attempt.number)
