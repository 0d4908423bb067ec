"""A lab's links, and the faults that are armed on them."""

import asyncio
import socket
import ssl
import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.faults import Fault, Step, Traits
from cyberlab.model.match import Traffic
from cyberlab.model.messages import Message
from cyberlab.protocols.base import Request
from cyberlab.proxy import outage, sorting
from cyberlab.proxy.connection import Connection, Treatment
from cyberlab.proxy.disks import DiskLink, strike
from cyberlab.proxy.flight import Delivery, Flights, InFlightRequest, Link
from cyberlab.proxy.injection import LATE_TIMEOUT, Armed, Injection, record
from cyberlab.proxy.releases import Releases
from cyberlab.proxy.scheduler import Scheduler
from cyberlab.proxy.sockets import Listener, Socket
from cyberlab.rpc.calls import Healed
from cyberlab.runtimes.base import Journal, Service


class Proxy:
    def __init__(self, journal: Journal) -> None:
        self.flights = Flights(journal, lambda link, reply: self._scheduler.remember(link, reply))
        self.ignored: Sequence[Traffic] = ()
        self._scheduler = Scheduler[Injection]()
        self._has_schedule = False
        self._listeners: dict[Link, Listener] = {}
        self._connections: set[Connection] = set()
        self._injections: dict[Armed, list[Injection]] = {}
        self._disk_faults: dict[Armed, list[asyncio.Task[object]]] = {}
        self._outages: dict[Armed, asyncio.Task[object]] = {}
        self._rivals: dict[Armed, InFlightRequest] = {}
        self._counted: Counter[str] = Counter()
        """By link, how many exchanges the schedule has counted."""
        self.releases = Releases(self.flights)

    # Links

    def open_link(self, link: Link, port: int, tls: ssl.SSLContext | None) -> None:
        self.listen(link, ("127.0.0.1", port), partial(self.accept, link, tls))

    def listen(self, link: Link, address: tuple[str, int], accept: Callable[[socket.socket], None]) -> None:
        """Several links may have one name, as when a callee has several ports."""
        self._listeners[link] = Listener(address, accept)
        self.follow_callees()

    def accept(
        self,
        link: Link,
        tls: ssl.SSLContext | None,
        accepted: socket.socket,
        on_tls_error: Callable[[ssl.SSLError], object] = bool,
    ) -> None:
        connection = self.track(Connection(self, link, link.callee.protocol.codec()))
        if self._has_schedule and link in self._listeners and sys.platform == "linux":
            connection.made_after = self._counted[link.name]

        async def connect() -> None:
            caller = connection.caller.end
            assert isinstance(caller, Socket)
            try:
                await asyncio.get_running_loop().connect_accepted_socket(lambda: caller, accepted, ssl=tls)
            except OSError as error:  # the TLS handshake failed, so nothing crossed the link
                connection.close()
                if isinstance(error, ssl.SSLError):
                    on_tls_error(error)

        self.flights.spawn(connect())

    def takes_connections(self, link: Link) -> bool:
        """A link refuses connections while its callee is down, unless a `fault` task is armed on it."""
        awaited = (each.fault.link for each in self._scheduler.active if each.can_fire and not each.scheduled)
        return link.callee.is_up or link.name in awaited

    def follow_callees(self) -> None:
        for link, listener in self._listeners.items():
            listener.set_listening(self.takes_connections(link))
        self.flights.changed()

    def track(self, connection: Connection) -> Connection:
        self._connections.add(connection)
        return connection

    def forget(self, connection: Connection) -> None:
        self._connections.discard(connection)

    def reset(self, keep: Iterable[str]) -> None:
        """Drop every fault and held request. Only reusable connections between kept services stay open."""
        self._scheduler, self._has_schedule = Scheduler(), False
        self._injections.clear()
        self._disk_faults.clear()
        self.releases.cancel()
        for task in self._outages.values():
            task.cancel()
        for state in (self._outages, self._rivals, self._counted):
            state.clear()
        for connection in list(self._connections):
            caller, callee = connection.link.caller, connection.link.callee
            is_kept = caller and {caller.name, callee.name} <= {*keep}
            if not (is_kept and connection.is_reusable) or connection.is_in_fault:
                connection.close()
            connection.made_after = None
        self.flights.in_faults.clear()
        self.follow_callees()

    def close(self) -> None:
        self.reset(())
        self.flights.cancel()
        while self._listeners:
            self._listeners.popitem()[1].set_listening(False)

    # Requests

    def admit(
        self, connection: Connection, request: Request, *, pushed: bool = False
    ) -> tuple[InFlightRequest, Treatment | None]:
        link = connection.link
        if link.caller and not link.caller.is_up:
            link.caller.check_port()  # it may be announcing itself, and be called back at once
        traits = sorting.traits_of(connection, request, self._counted, pushed=pushed)
        routine = sorting.is_routine(connection, request, self.ignored)
        is_held_up = pushed and (connection.caller.is_stalled or connection.caller.is_gone)
        can_meet_a_fault = not (request.continues or is_held_up)
        counts = can_meet_a_fault and self._has_schedule and not routine and link.callee.is_up
        counts &= request.in_transaction != "is_queued"
        exchange = self.flights.begin(link, connection.number, request, traits, routine=routine, counts=counts)
        if not can_meet_a_fault:
            return exchange, None
        armed, overtaking, yielding = self._scheduler.admit(link.name, request.message, traits, counts=counts)
        self._counted[link.name] += counts
        self._rivals.update(dict.fromkeys(yielding, exchange))
        self._begin_outages()
        if not (armed or overtaking):
            return exchange, None
        releases = [self.releases.overtake(each, exchange) for each in overtaking]
        injection = None
        if armed:
            record(self.flights, armed, "fired", exchange.number)
            injection = Injection(self.flights, self._scheduler, armed, connection, exchange, self._rivals)
            self._injections.setdefault(armed, []).append(injection)
            if armed.scheduled and connection.is_kept:
                self.releases.watch(armed, link)
        return exchange, partial(self._treat, connection, exchange, releases, injection)

    def may_pass(self, service: Service, operation: str) -> bool:
        """Record a crash point. Return `False` if a fault kills the service there."""
        link, request = DiskLink(service), Request(b"", Message(operation, {}))
        routine = sorting.is_ignored(link, request, self.ignored)
        counts = self._has_schedule and not routine
        point = self.flights.begin(link, 0, request, Traits.DISK, routine=routine, counts=counts)
        if not (armed := self._scheduler.admit(link.name, request.message, Traits.DISK, counts=counts).fault):
            self.flights.delivered(Delivery(point))
            return True
        record(self.flights, armed, "fired", point.number)
        self.flights.in_faults.add(point)
        self._disk_faults.setdefault(armed, []).append(
            self.flights.spawn(strike(self.flights, armed.fault, point))
        )
        return False

    # Faults

    def arm(self, fault: Fault, *, scheduled: bool = False) -> str:
        armed = self._scheduler.arm(fault, scheduled=scheduled)
        record(self.flights, armed, "armed")
        self._begin_outages()
        self.follow_callees()
        return armed.id

    def arm_schedule(self, faults: Iterable[Fault]) -> None:
        self._has_schedule = True
        for fault in faults:
            self.arm(fault, scheduled=True)

    async def await_fault(self, name: str, timeout: float) -> None:
        armed = self._scheduler.find(name)
        times = 1 if armed.fault.times == "always" else armed.fault.times

        def has_fired() -> bool:
            done = sum(each.done() for each in self._disk_faults.get(armed, ()))
            done += armed in self._outages and self._outages[armed].done()
            return done + sum(each.has_fired for each in self._injections.get(armed, ())) >= times

        if not await self.flights.until(has_fired, timeout):
            raise CouldNotRun(
                f"the fault `{name}` fired {armed.fired} of {armed.fault.times} times in {timeout:g} s"
            )

    async def release(self, name: str) -> None:
        armed = self._scheduler.find(name)
        if not armed.fired:
            raise CouldNotRun(f"the fault `{name}` has not fired, so it holds nothing; `wait` for it first")
        await self._release(armed)

    async def release_late(self) -> bool:
        await self.releases.finish()
        waiting = [armed for armed in self._scheduler.armed if armed.scheduled and armed.late]
        for armed in waiting:
            await self._release(armed)
        return bool(waiting)

    async def heal(self) -> Healed:
        everything = list(self._scheduler.armed)
        shortfalls = {
            armed.id: f"({armed.fault.do} on {armed.fault.link}) {armed.shortfall}"
            for armed in everything
            if armed.shortfall
        }
        holding = [armed for armed in everything if armed.late or self._holds_a_request(armed)]
        for armed in everything:
            armed.is_released = armed.is_released or armed not in holding
        for release in [self.releases.begin(armed) for armed in holding]:
            await release
        await asyncio.gather(*self._outages.values())
        self.follow_callees()
        await self.flights.until(lambda: not self._unfinished(), LATE_TIMEOUT)
        for injection in self._unfinished():
            injection.ineffective(f"the callee did not answer within {LATE_TIMEOUT} s")
        self._injections.clear()
        return Healed(shortfalls, released=bool(holding))

    async def await_writes(self, timeout: float) -> list[str]:
        def unanswered() -> list[InFlightRequest]:
            return [each for each in self.flights.unanswered() if each.request.writes and not each.routine]

        await self.flights.until(lambda: not unanswered(), timeout)
        return [f"{each.link.name} {each.request.message.operation}" for each in unanswered()]

    def _begin_outages(self) -> None:
        """Start each `refuse` that is due. A link has only one outage at a time."""
        for armed in self._scheduler.outages_due():
            listeners = {link: each for link, each in self._listeners.items() if link.name == armed.fault.link}
            if listeners and not any(each.is_in_an_outage for each in listeners.values()):
                if sys.platform != "linux":
                    raise CouldNotRun("`refuse` needs Linux; run with -c docker")
                self._outages[armed] = outage.begin(self.flights, armed, listeners, self._outage_ended)

    def _outage_ended(self) -> None:
        self._begin_outages()
        self.follow_callees()

    async def _treat(
        self,
        connection: Connection,
        exchange: InFlightRequest,
        releases: Iterable[Callable[[], Awaitable[None]]],
        injection: Injection | None,
    ) -> None:
        has_turn = await connection.await_turn(exchange)
        for release in releases:
            await release()
        if not has_turn:
            connection.close()
            if injection:
                injection.miss()
        elif injection:
            await injection.run()
        else:
            connection.forward(exchange)
        self.follow_callees()

    async def _release(self, armed: Armed) -> None:
        release = self.releases.begin(armed)
        self.follow_callees()
        await release

    def _holds_a_request(self, armed: Armed) -> bool:
        waiting = (each for each in self._injections.get(armed, ()) if each.exchange in self.flights.in_faults)
        return not armed.is_released and Step.WAIT in armed.fault.steps and any(waiting)

    def _unfinished(self) -> list[Injection]:
        busy = {*self.flights.in_faults, *self.flights.unanswered()}
        injections = (each for fired in self._injections.values() for each in fired)
        return [each for each in injections if each.exchange in busy and not each.exchange.link.callee.pause]
