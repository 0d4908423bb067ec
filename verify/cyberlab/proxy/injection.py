"""Carries out a fault's steps, and records it as ineffective if one of them did not take effect."""

from collections.abc import Mapping
from dataclasses import dataclass

from cyberlab.model.events import FaultEvent, FaultState
from cyberlab.model.faults import Step
from cyberlab.proxy.callee import CalleeSide, Receiver
from cyberlab.proxy.connection import Connection
from cyberlab.proxy.flight import Delivery, Flights, InFlightRequest
from cyberlab.proxy.scheduler import ArmedFault, Scheduler
from cyberlab.runtimes.base import Service

LATE_TIMEOUT = 30
"""Seconds that a callee has to answer a request that was held or late."""

Armed = ArmedFault["Injection"]


def record(
    flights: Flights, armed: Armed, state: FaultState, exchange: int | None = None, reason: str | None = None
) -> None:
    fault, journal = armed.fault, flights.journal
    journal.record(FaultEvent(journal.now(), armed.id, fault.do, fault.link, state, exchange, reason))


@dataclass(eq=False)
class Injection:
    """One firing of a fault."""

    flights: Flights
    scheduler: Scheduler["Injection"]
    armed: Armed
    connection: Connection
    exchange: InFlightRequest
    rivals: Mapping[Armed, InFlightRequest]
    """By fault, the request that its `after` matched."""
    has_fired: bool = False
    """A fault that waits has fired once it holds the request. Any other has fired after its last step."""
    _withheld: Delivery | None = None

    def __post_init__(self) -> None:
        self._protocol = self.connection.protocol
        if Step.KEEP in self.armed.fault.steps:  # at once, so that no release can miss it
            self.armed.late.append(self)
            self.connection.is_kept = self._protocol.has_sessions

    async def run(self) -> None:
        for step in self.armed.fault.steps:
            await self._take(step)
        self.has_fired = True

    def miss(self) -> None:
        """Give up, because the connection ended before the request's turn."""
        self.has_fired = True
        if self in self.armed.late:
            self.armed.late.remove(self)
        if not self.exchange.link.callee.was_killed:
            self.ineffective("the callee ended the connection before the request's turn")

    async def deliver_late(self) -> None:
        if not self._protocol.has_sessions:
            await self._copy(LATE_TIMEOUT)
        elif not await self.flights.until(lambda: self.has_fired, LATE_TIMEOUT):
            self.ineffective(f"the callee did not answer an earlier request within {LATE_TIMEOUT} s")
        elif not self.connection.is_closed:
            self._confirm(await self._answer(self.connection.deliver(self.exchange), LATE_TIMEOUT))
            self.connection.close()

    def ineffective(self, reason: str) -> None:
        record(self.flights, self.armed, "ineffective", self.exchange.number, reason)

    async def _take(self, step: Step) -> None:  # noqa: C901
        connection, exchange, fault = self.connection, self.exchange, self.armed.fault
        match step:
            case Step.DELIVER:
                self._withheld = connection.deliver(exchange)
                self._confirm(await self._answer(self._withheld))
            case Step.COPY:
                connection.free_callee()
                await self._copy()
            case Step.WAIT:
                self.has_fired, exchange.is_held = True, not fault.seconds
                self.flights.changed()
                await self.flights.until(lambda: self.armed.is_released, fault.seconds or None)
            case Step.YIELD:
                await self._yield()
            case Step.STALL:
                await self._stall()
            case Step.CUT:
                assert self._withheld
                connection.caller.cut_off(self._withheld)
            case Step.REFUSE:
                connection.hang_up("connection refused")
            case Step.KILL_CALLER | Step.POWER_OFF_CALLER:
                await self._kill(exchange.link.caller, by_power_loss=step is Step.POWER_OFF_CALLER)
            case Step.KILL_CALLEE | Step.POWER_OFF_CALLEE:
                await self._kill(exchange.link.callee, by_power_loss=step is Step.POWER_OFF_CALLEE)
            case Step.FORWARD:
                connection.forward(exchange)
            case Step.RETURN:
                assert self._withheld
                connection.caller.release(self._withheld)
            case Step.RESPOND:
                respond = self._protocol.respond
                assert respond
                connection.respond(exchange, respond(exchange.request, fault))
            case Step.REPLAY:
                reply = self.scheduler.earlier_reply(fault, exchange.request.message)
                assert reply
                connection.respond(exchange, reply)
            case Step.HANG_UP if connection.is_kept:
                connection.hang_up()
            case Step.HANG_UP:
                connection.close()

    async def _stall(self) -> None:
        def is_over() -> bool:
            return self.connection.has_given_up(self.exchange) or self.armed.is_released

        self.has_fired = True
        with self.flights.timed(self.exchange):
            gave_up = await self.flights.until(is_over, self.armed.fault.duration)
        record(self.flights, self.armed, "ended" if gave_up else "expired", self.exchange.number)

    async def _yield(self) -> None:
        flights, armed, rivals, seconds = self.flights, self.armed, self.rivals, self.armed.fault.duration
        self.has_fired = True
        flights.changed()
        with flights.timed(self.exchange):
            if not armed.fault.after:
                await flights.until_silent_for(seconds, LATE_TIMEOUT)
            elif not await flights.until(lambda: armed in rivals and rivals[armed].is_answered, seconds):
                if armed.scheduled:
                    record(flights, armed, "blocked", self.exchange.number)
                else:
                    self.ineffective(f"the request that it was to follow was not answered within {seconds:g} s")
        record(flights, armed, "ended", self.exchange.number)

    async def _copy(self, timeout: float | None = None) -> None:
        link = self.exchange.link
        callee = CalleeSide(
            self.flights, link, self.connection.number, link.callee.protocol.codec(), Receiver()
        )
        try:
            self._confirm(await self._answer(callee.deliver(Delivery(self.exchange)), timeout))
        finally:
            callee.close()

    async def _answer(self, delivery: Delivery, timeout: float | None = None) -> Delivery:
        if not await self.flights.until(lambda: delivery.has_ended or delivery.is_stream, timeout):
            self.ineffective(f"the callee did not answer within {timeout:g} s")
        return delivery

    def _confirm(self, delivery: Delivery) -> None:
        """The fault is ineffective if the callee never got the request, unless another fault had killed it."""
        if not (delivery.number or self.exchange.link.callee.was_killed or self.connection.died_with_callee):
            self.ineffective(f"the callee never got the request: {delivery.error}")

    async def _kill(self, victim: Service | None, *, by_power_loss: bool) -> None:
        assert victim
        if not (victim.is_running or victim.was_killed):
            self.ineffective(f"{victim.name} was not running")
        await (victim.lose_power() if by_power_loss else victim.kill())
