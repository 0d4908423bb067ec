"""Puts into words how concurrent calls were ordered."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from cyberlab.explore.causes.calls import Call, Run, times

_MOST_READS = 20


class Race(NamedTuple):
    moment: int
    cause: str
    text: str


def has_concurrent_calls(run: Run) -> bool:
    """Say whether some callee had calls from two connections open at once."""
    latest: dict[str, Call] = {}
    for call in (each for each in run.work if not each.is_pushed):
        earlier, latest[call.kind.callee] = latest.get(call.kind.callee, call), call
        if earlier.ended > call.sent and earlier.exchange.sent.connection != call.exchange.sent.connection:
            return True
    return False


def stale_read(run: Run) -> Race | None:
    """Find two reads that got the same answer, and after them two writes that neither read could show."""
    for one, other in _twin_reads(run):
        first, second, reply = one.answered or 0, other.answered or 0, other.exchange.reply
        callers, callee = {one.kind.caller, other.kind.caller}, one.kind.callee
        writes = [each for each in run.writes() if each.kind.caller in callers and each.accepted]
        after = [each for each in writes if each.accepted[0] > first]
        for write in sorted(after, key=lambda each: each.kind.callee != callee)[:1]:
            alike = [each for each in after if each.kind[1:] == write.kind[1:]]
            if len(alike) < 2 or any(each.accepted[0] < second for each in alike):
                continue
            who = (
                f"two connections from {one.kind.caller}"
                if len(callers) == 1
                else " and ".join(sorted(callers))
            )
            answer = f", {run.body_of(reply)}" if reply and reply.body and not other.exchange.is_hidden else ""
            return Race(
                second,
                f"{who} race between {one.kind} and {write.kind}",
                f"{who} sent {one.name} to {callee} and got the same answer{answer}; "
                f"after that, {write.kind.callee} {write.took} {write.kind} {times(len(alike))}",
            )
    return None


def overtaking(run: Run, held: Sequence[Call]) -> Race | None:
    """Find the first held call that another overtook. One that was only kept in place tells nothing."""
    for call in held:
        until = call.delivered[0] if call.delivered else 0
        answered = (each for each in run.work if each is not call and call.sent < (each.answered or 0) < until)
        rivals = [each for each in answered if each.kind.callee in call.kind[:2]]
        if rivals:
            rival = max(rivals, key=lambda each: (each.is_write or bool(each.commits), each.answered))
            return Race(
                until,
                f"requests to {rival.kind.callee} race",
                f"{call.kind.caller}'s {call.name} reached {call.kind.callee} only after "
                f"{rival.kind.callee} had answered {rival.kind.caller}'s {rival.name}",
            )
    return None


def _twin_reads(run: Run) -> Iterator[tuple[Call, Call]]:
    alike: dict[object, list[Call]] = {}
    for call in run.work:
        request, reply = call.exchange.request, call.exchange.reply
        if reply and not (call.exchange.sent.writes or call.is_pushed or request.unread or reply.unread):
            asked = call.kind.callee, request.operation, str(request.fields.get("query")), request.body
            alike.setdefault((*asked, reply.operation, reply.body), []).append(call)
    twins = (
        (one, other)
        for calls in alike.values()
        for one, other in pairwise(sorted(calls, key=lambda each: each.answered or 0))
        if one.exchange.sent.connection != other.exchange.sent.connection
    )
    return islice(twins, _MOST_READS)
