"""The faults. Each takes a request in passage and returns what its caller gets; `None` hangs up."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import msgspec
from msgspec import UNSET

from cyberlab.errors import CouldNotRun
from cyberlab.lab import wire
from cyberlab.lab.messages import CLIENT, Fault, FaultKind, Match, Traffic
from cyberlab.lab.passage import Passage
from cyberlab.matching import json_in, matches, path_matches

Answer = wire.Message | None


@dataclass
class Armed:
    """A fault and how far it has got."""

    id: str
    fault: Fault
    earlier: Sequence[Passage]
    """The latest answered exchanges on its link, oldest first."""
    scheduled: bool = False
    seen: int = 0
    fired: int = 0
    awaited: int = 0
    """How many requests have matched its `before`."""
    has_fired: asyncio.Event = field(default_factory=asyncio.Event)
    released: asyncio.Event = field(default_factory=asyncio.Event)
    late: list[Passage] = field(default_factory=list)

    @property
    def shortfall(self) -> str:
        """How it has fired less often than the play says, if it has."""
        fault, what = self.fault, f"({self.fault.do} on {self.fault.link})"
        if fault.optional:
            return ""
        if not self.fired:
            return f"{what} never fired"
        is_done = self.released.is_set() or fault.times in (self.fired, "always")
        return "" if is_done else f"{what} fired {self.fired} of {fault.times} times"

    def sees(self, passage: Passage) -> bool:
        """Count the request if it matches, and say whether the fault could fire on it."""
        if (
            self.released.is_set()
            or self.fired == self.fault.times
            or not self._counts(self.fault.link, self.fault.match, passage)
        ):
            return False
        self.seen += 1
        can_act = self.fault.do != "replay_response" or _to_replay(passage, self) is not None
        return self.seen >= self.fault.nth and can_act

    def is_due(self, passage: Passage) -> bool:
        """Count the request if it matches `before`, and say whether what is late must now overtake it."""
        before = self.fault.before
        if not (before and self._counts(before.link, before.match, passage)):
            return False
        self.awaited += 1
        return self.awaited == before.nth and bool(self.late)

    def _counts(self, link: str, match: Match, passage: Passage) -> bool:
        exchange = passage.exchange
        return (
            exchange.link == link and (exchange.counts or not self.scheduled) and fits(match, passage.request)
        )


def is_among(kinds: Sequence[Traffic], passage: Passage) -> bool:
    return any(fnmatchcase(passage.exchange.link, kind.link) and fits(kind, passage.request) for kind in kinds)


def fits(match: Match, request: wire.Message) -> bool:
    path, _, query = request.target.partition("?")
    return (
        (match.method is None or match.method.upper() == request.method)
        and (match.path is None or path_matches(match.path, unquote(path)))
        and (not match.query or matches(match.query, dict(parse_qsl(query, keep_blank_values=True))))
        and all(request.headers.get(name.lower()) == value for name, value in match.headers.items())
        and (match.json is UNSET or matches(match.json, json_in(request.body)))
    )


async def drop_request(passage: Passage, armed: Armed) -> Answer:
    return None


async def drop_response(passage: Passage, armed: Armed) -> Answer:
    await passage.deliver()
    return None


async def late(passage: Passage, armed: Armed) -> Answer:
    armed.late.append(passage)
    return None


async def duplicate(passage: Passage, armed: Armed) -> Answer:
    if armed.fault.copy == "late":
        armed.late.append(passage)  # it can be released while the callee is still at work on the first
        return await passage.deliver()
    first = await passage.deliver()
    second = await passage.deliver()
    return second if armed.fault.reply == "second" else first


async def respond(passage: Passage, armed: Armed) -> Answer:
    return _stand_in(armed.fault, head_only=passage.request.method == "HEAD")


async def respond_after(passage: Passage, armed: Armed) -> Answer:
    await passage.deliver()
    return await respond(passage, armed)


async def replay_response(passage: Passage, armed: Armed) -> Answer:
    return _to_replay(passage, armed)


async def delay(passage: Passage, armed: Armed) -> Answer:
    with suppress(TimeoutError):
        await asyncio.wait_for(armed.released.wait(), armed.fault.seconds or 0)
    return await passage.deliver()


async def hold(passage: Passage, armed: Armed) -> Answer:
    await armed.released.wait()
    return await passage.deliver()


async def kill_caller_before(passage: Passage, armed: Armed) -> Answer:
    assert passage.caller
    await passage.caller.kill()
    return None


async def kill_caller_after(passage: Passage, armed: Armed) -> Answer:
    await passage.deliver()
    return await kill_caller_before(passage, armed)


async def kill_callee_before(passage: Passage, armed: Armed) -> Answer:
    await passage.callee.kill()
    return None


async def kill_callee_after(passage: Passage, armed: Armed) -> Answer:
    await passage.deliver()
    return await kill_callee_before(passage, armed)


class Kind(NamedTuple):
    act: Callable[[Passage, Armed], Awaitable[Answer]]
    settings: tuple[str, ...] = ()
    holds: bool = False
    """It has fired as soon as it has the request. Any other has fired when it is done with it."""


_REPLY = ("status", "headers", "json", "body")

KINDS: Mapping[FaultKind, Kind] = {
    "drop_request": Kind(drop_request),
    "drop_response": Kind(drop_response),
    "late": Kind(late, ("before",)),
    "duplicate": Kind(duplicate, ("copy", "reply", "before")),
    "respond": Kind(respond, _REPLY),
    "respond_after": Kind(respond_after, _REPLY),
    "replay_response": Kind(replay_response, ("of",)),
    "delay": Kind(delay, ("seconds",), holds=True),
    "hold": Kind(hold, holds=True),
    "kill_caller_before": Kind(kill_caller_before),
    "kill_caller_after": Kind(kill_caller_after),
    "kill_callee_before": Kind(kill_callee_before),
    "kill_callee_after": Kind(kill_callee_after),
}


def objection(do: FaultKind, given: Mapping[str, object]) -> str | None:
    """Why a fault cannot have these settings, if it cannot."""
    for name in given.keys() - KINDS[do].settings:
        if owners := [kind for kind in KINDS if name in KINDS[kind].settings]:
            return f"`{name}` is a setting of {' and '.join(owners)}, not of {do}"
    if do == "delay" and "seconds" not in given:
        return "delay needs `seconds`"
    if "json" in given and "body" in given:
        return "give `json` or `body`, not both"
    if given.get("copy") == "late" and given.get("reply") == "second":
        return "the caller cannot get the reply to a copy that comes late"
    if do == "duplicate" and "before" in given and given.get("copy") != "late":
        return "`before` goes with `copy: late`"
    if do.startswith("kill_caller") and str(given.get("link")).startswith(f"{CLIENT}->"):
        return "the caller on this link is the playbook, which cannot be killed"
    return None


def check(fault: Fault) -> None:
    if problem := objection(fault.do, msgspec.to_builtins(fault)):
        raise CouldNotRun(problem)
    _stand_in(fault, head_only=False)


def _stand_in(fault: Fault, *, head_only: bool) -> wire.Message:
    headers = {} if fault.json is UNSET else {"Content-Type": "application/json"}
    body = (fault.body or "").encode() if fault.json is UNSET else msgspec.json.encode(fault.json)
    return wire.response(fault.status or 503, headers | (fault.headers or {}), b"" if head_only else body)


def _to_replay(passage: Passage, armed: Armed) -> Answer:
    """The latest reply to a request like `of`. By default, like this one; failing that, of its method."""
    method, path = passage.request.method, unquote(passage.request.target.partition("?")[0])
    for match in [armed.fault.of] if armed.fault.of else [Match(method, path), Match(method)]:
        for earlier in reversed(armed.earlier):
            if fits(match, earlier.request):
                return earlier.reply
    return None
