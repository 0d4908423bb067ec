"""The wait for what services send after the lab seems quiet: retries, and work that they took on earlier."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, field

from cyberlab.model.events import FaultEvent, Sent
from cyberlab.model.history import History
from cyberlab.rpc.calls import AwaitIdle
from cyberlab.runner.session import Session


@dataclass(frozen=True)
class RetryWait:
    silence: float = 0
    """Seconds for which the services must have begun nothing new."""
    expected: Mapping[str | None, Counter[str]] = field(default_factory=dict)
    """How many requests each link carried in a like run: after a fault, by its ID; or with `None`, in all."""
    limit: float = 0
    """Seconds to wait for the next of those."""
    idle: Callable[[], AbstractContextManager[object]] = nullcontext
    """Entered while it only waits, so that other runs can have the processor."""


def sent_since(history: History, fault: str | None) -> Sequence[Sent]:
    """Return what services sent after a fault fired; or with `None`, since the schedule was armed."""
    fired = (each.exchange for each in history.of(FaultEvent) if each.id == fault and each.state == "fired")
    first = next(fired, None) if fault else 0
    own = (sent for sent in history.of(Sent) if sent.counts and sent.is_a_services_own)
    return [] if first is None else [sent for sent in own if sent.exchange > first]


class RetryWatch:
    def __init__(self, session: Session, wait: RetryWait) -> None:
        self.longest_silence: float | None = None
        """After which a service went on, if one did."""
        self._session = session
        self._wait = wait
        self._reads: set[tuple[str, str]] = set()
        self._waiting: set[str] = set()
        """The faults for whose end the lab is waiting."""
        self._idling = ExitStack()
        session.on_fault = self._note

    def close(self) -> None:
        self._session.on_fault = lambda event: None
        self._idling.close()

    async def goes_on(self) -> bool:
        """Say whether a service began something new in time. A repeated read is nothing new."""
        session, started = self._session, self._session.now()
        seen = len(session.history.of(Sent))
        while True:
            if (left := started + self._seconds() - session.now()) > 0:
                session.request_seen.clear()
                with self._wait.idle(), suppress(TimeoutError):
                    await asyncio.wait_for(session.request_seen.wait(), left)
            elif self._wait.limit:  # the wait was cut short, so a service may not have had a core yet
                await session.call(AwaitIdle(self._wait.limit), self._wait.limit)
            new, seen = session.history.of(Sent)[seen:], len(session.history.of(Sent))
            if sum(map(self._is_new, new)):
                self.longest_silence = max(self.longest_silence or 0, session.now() - started)
                return True
            if left <= 0:
                return False

    def _note(self, event: FaultEvent) -> None:
        if event.state == "fired" and any(
            each.id == event.id and each.duration for each in self._session.play.entry.faults
        ):
            self._waiting.add(event.id)
        elif event.state in ("ended", "expired"):
            self._waiting.discard(event.id)
        self._idling.close()
        if self._waiting:
            self._idling.enter_context(self._wait.idle())

    def _seconds(self) -> float:
        history, wait = self._session.history, self._wait
        fired = {None, *(each.id for each in history.of(FaultEvent) if each.state == "fired")}
        is_owed = any(
            counts - Counter(sent.link for sent in sent_since(history, fault))
            for fault, counts in wait.expected.items()
            if fault in fired
        )
        return max(wait.silence, wait.limit if is_owed else 0)

    def _is_new(self, sent: Sent) -> bool:
        read = (sent.link, sent.request.operation)
        is_new = sent.is_a_services_own and (sent.writes or read not in self._reads)
        self._reads.add(read)
        return is_new
