"""Every exchange in the lab crosses here: it is recorded, and meets the fault that is armed for it, if any."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Literal

from cyberlab.errors import CouldNotRun, suggestion
from cyberlab.lab import faults, wire
from cyberlab.lab.activity import Activity
from cyberlab.lab.endpoint import Line
from cyberlab.lab.faults import KINDS, Answer, Armed
from cyberlab.lab.journal import Journal
from cyberlab.lab.messages import MAX_TRACED_BODY, Exchange, Fault, FaultEvent, Follow, Healed, Traffic
from cyberlab.lab.passage import Passage
from cyberlab.lab.service import Service

_REPLAYABLE = 64
_LATE_PATIENCE = 30
# A callee that serves one request at a time cannot take a late one while it waits for the overtaken one.
_OVERTAKING_PATIENCE = 2


class Switchboard:
    def __init__(self, services: Mapping[str, Service], journal: Journal) -> None:
        self._services = services
        self._journal = journal
        self.activity = Activity()
        self._numbers = count(1)
        self._ignored: Sequence[Traffic] | None = None
        """What does not count for the schedule, while one is followed."""
        self._releases: set[asyncio.Task[None]] = set()
        self._held: set[asyncio.Future[None]] = set()
        """Each is done when a request that a fault holds back has been through."""
        self._armed: dict[str, Armed] = {}
        self._answered: dict[str, deque[Passage]] = defaultdict(lambda: deque(maxlen=_REPLAYABLE))

    def admit(
        self, caller: str, callee: str, request: wire.Message, *, polling: bool = False
    ) -> tuple[Passage, Armed | None]:
        """Record a request, and find the fault that fires on it: of those that can, the first armed."""
        link, now = f"{caller}->{callee}", self._journal.now()
        traced = request.record(MAX_TRACED_BODY)
        exchange = Exchange(next(self._numbers), now, link, request.method, request.target, traced)
        passage = Passage(
            exchange, request, self._services.get(caller), self._services[callee], self._journal, self._remember
        )
        exchange.counts = not (polling or self._ignored is None or faults.is_among(self._ignored, passage))
        self._journal.note(exchange)
        passage.overtaken_by = [
            self._release(a, exchange.number) for a in self._armed.values() if a.is_due(passage)
        ]
        ready = [armed for armed in self._armed.values() if armed.sees(passage)]
        if not ready:
            return passage, None
        ready[0].fired += 1
        exchange.fault = ready[0].fault.do
        self._note(ready[0], "fired", exchange.number)
        return passage, ready[0]

    async def carry(self, passage: Passage, armed: Armed | None, caller: Line | None = None) -> Answer:
        """See a request through. The answer is returned, and sent to `caller` if there is one."""
        with self.activity.of(passage):
            if passage.overtaken_by:
                await asyncio.wait(passage.overtaken_by, timeout=_OVERTAKING_PATIENCE)
            answer = await (self._act(passage, armed, caller) if armed else passage.deliver(caller))
        if passage.exchange.ended is None:
            passage.end(answer)
        return answer

    def follow(self, schedule: Follow) -> None:
        self._ignored = schedule.ignore
        for fault in schedule.faults:
            self._armed[self.arm(fault)].scheduled = True

    def arm(self, fault: Fault) -> str:
        faults.check(fault)
        name = fault.id or f"fault-{len(self._armed) + 1}"
        if name in self._armed:
            raise CouldNotRun(f"a fault with the id `{name}` was armed before")
        self._armed[name] = Armed(name, fault, self._answered[fault.link])
        self._note(self._armed[name], "armed")
        return name

    async def wait(self, name: str, timeout: float) -> None:
        armed = self._find(name)
        try:
            await asyncio.wait_for(armed.has_fired.wait(), timeout)
        except TimeoutError:
            reason = f"fired {armed.fired} of {armed.fault.times} times in {timeout:g} s"
            raise CouldNotRun(f"the fault `{name}` {reason}") from None

    async def release(self, name: str) -> None:
        armed = self._find(name)
        if not armed.fired:
            raise CouldNotRun(f"the fault `{name}` has not fired, so it holds nothing; `wait` for it first")
        await self._release(armed)

    async def release_late(self) -> bool:
        await asyncio.gather(*self._releases)
        waiting = [armed for armed in self._armed.values() if armed.scheduled and armed.late]
        for armed in waiting:
            await self._release(armed)
        return bool(waiting)

    async def heal(self) -> Healed:
        self._ignored = None
        everything = list(self._armed.values())
        healed = Healed(
            unfired={armed.id: armed.shortfall for armed in everything if armed.shortfall},
            released=bool(self._held) or any(armed.late for armed in everything),
        )
        for armed in everything:
            if armed.fired and armed.fault.do == "hold" and not armed.released.is_set():
                self._note(armed, "released")
            armed.released.set()
        for armed in everything:
            if armed.late:
                await self._release(armed)
        if self._held:
            await asyncio.wait(self._held, timeout=_LATE_PATIENCE)
            self._held.clear()
        return healed

    def forget(self) -> None:
        """Drop every fault, and all that one could still deliver or replay."""
        self._armed.clear()
        self._held.clear()
        self._answered.clear()
        self._ignored = None
        for release in self._releases:
            release.cancel()

    async def _act(self, passage: Passage, armed: Armed, caller: Line | None) -> Answer:
        kind = KINDS[armed.fault.do]
        is_last = armed.fault.times in (armed.fired, "always")
        if is_last and kind.holds:
            armed.has_fired.set()
        through = asyncio.get_running_loop().create_future()
        if kind.holds:
            self._held.add(through)
        try:
            answer = await kind.act(passage, armed)
        finally:
            through.set_result(None)
            self._held.discard(through)
        if is_last:
            armed.has_fired.set()
        if caller and answer:
            caller.writer.write(answer.raw)
        return answer

    def _release(self, armed: Armed, before: int | None = None) -> asyncio.Task[None]:
        """The fault fires no more. The task ends once the callee has answered each late request."""
        armed.released.set()
        self._note(armed, "released", before)
        release = asyncio.create_task(self._deliver_late(armed))
        self._releases.add(release)
        release.add_done_callback(self._releases.discard)
        return release

    async def _deliver_late(self, armed: Armed) -> None:
        while armed.late:
            with suppress(TimeoutError), self.activity.of(passage := armed.late.pop(0)):
                await asyncio.wait_for(passage.deliver(), _LATE_PATIENCE)

    def _remember(self, passage: Passage) -> None:
        if passage.reply and max(passage.reply.size, passage.request.size) <= MAX_TRACED_BODY:
            self._answered[passage.exchange.link].append(passage)

    def _find(self, name: str) -> Armed:
        if name not in self._armed:
            raise CouldNotRun(f"no fault has the id `{name}`. {suggestion(name, self._armed)}")
        return self._armed[name]

    def _note(
        self, armed: Armed, state: Literal["armed", "fired", "released"], exchange: int | None = None
    ) -> None:
        fault = armed.fault
        self._journal.note(FaultEvent(self._journal.now(), armed.id, fault.do, fault.link, state, exchange))
