"""Delivers late requests: when the playbook says so, ahead of another request, or when they are in the way."""

import asyncio
from collections.abc import Awaitable, Callable

from cyberlab.model.types import callee_of
from cyberlab.proxy.flight import Flights, InFlightRequest, Link
from cyberlab.proxy.injection import Armed, record

_STUCK_AFTER = 1


class Releases:
    def __init__(self, flights: Flights) -> None:
        self._flights = flights
        self._under_way: set[asyncio.Task[object]] = set()
        self._blocked: dict[asyncio.Task[object], float] = {}
        self._watches: list[asyncio.Task[object]] = []

    def begin(self, armed: Armed, before: int | None = None) -> asyncio.Task[object]:
        """The fault fires no more. The task ends once the callee has answered each late request."""
        record(self._flights, armed, "released", before)
        late = armed.release()

        async def deliver() -> None:
            for injection in late:
                await injection.deliver_late()

        release = self._flights.spawn(deliver())
        self._under_way.add(release)
        release.add_done_callback(self._under_way.discard)
        self._flights.changed()
        return release

    def overtake(self, armed: Armed, overtaken: InFlightRequest) -> Callable[[], Awaitable[None]]:
        """Begin a release, and return what the overtaken request must wait for.

        A callee that is waiting for the overtaken request may be unable to answer the late one before it. One
        with sessions may always be, since the other caller can hold a lock there.
        """
        has_sessions = any(injection.connection.is_kept for injection in armed.late)
        release = self.begin(armed, overtaken.number)

        async def wait() -> None:
            assert armed.fault.before
            may_be_blocked = has_sessions or callee_of(armed.fault.link) in self._waiting_on(overtaken)
            if not await self._flights.until(
                release.done, armed.fault.before.timeout if may_be_blocked else None
            ):
                record(self._flights, armed, "blocked", overtaken.number)
                if armed.scheduled:
                    self._blocked[release] = armed.fault.before.timeout

        return wait

    async def await_blocked(self) -> None:
        """Let late requests that could not overtake have their turn, or they would race with the next task."""
        while self._blocked:
            release, timeout = self._blocked.popitem()
            await asyncio.wait([release], timeout=timeout)

    def watch(self, armed: Armed, link: Link) -> None:
        """A late request's session keeps its locks, so nothing that waits for those can come before it."""

        async def release_when_in_the_way() -> None:
            waiting: set[InFlightRequest] = set()
            while armed.late:
                earlier = waiting
                waiting = {
                    each for each in self._flights.unanswered() if each.link.callee.name == link.callee.name
                }
                if stuck := [each.number for each in earlier & waiting if not each.routine]:
                    record(self._flights, armed, "blocked", min(stuck))
                    self.begin(armed)
                await asyncio.sleep(_STUCK_AFTER)

        self._watches.append(self._flights.spawn(release_when_in_the_way()))

    async def finish(self) -> None:
        await asyncio.gather(*self._under_way)

    def cancel(self) -> None:
        for task in (*self._under_way, *self._watches):
            task.cancel()
        self._watches.clear()
        self._blocked.clear()

    def _waiting_on(self, exchange: InFlightRequest) -> set[str]:
        """Name the services whose work may be held up until the exchange ends."""
        links = [delivery.exchange.link for delivery in self._flights.deliveries if delivery.number]
        waiting = {exchange.link.caller.name} if exchange.link.caller else set()
        while (
            more := {link.caller.name for link in links if link.caller and link.callee.name in waiting}
            - waiting
        ):
            waiting |= more
        return waiting
