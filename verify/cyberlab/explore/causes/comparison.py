"""Compares a failed run with runs without faults. What those disagree on is chance, and is passed over."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import and_, or_
from typing import TypeVar

from cyberlab.explore.causes.calls import Call, Kind, Run, outcome, quoted
from cyberlab.model.explanation import Departure

K = TypeVar("K")

_Reply = tuple[Kind, str, bytes]


def repeated(run: Run, usual: Sequence[Run]) -> list[Call]:
    """Return the first write too many of each kind that was accepted more often than without faults."""
    most = _most(_accepted(each, with_doubtful=True) for each in usual)
    seen, found = Counter[Kind](), dict[Kind, Call]()
    acceptances = ((moment, call) for call in run.writes() for moment in call.accepted)
    for _, call in sorted(acceptances, key=lambda each: each[0]):
        seen[call.kind] += 1
        if 0 < most[call.kind] < seen[call.kind]:
            found.setdefault(call.kind, call)
    return [*found.values()]


def missing(run: Run, usual: Sequence[Run]) -> list[Call]:
    """Return, from a run without faults, the first write of each kind that this run is short of."""
    least, has = _least(map(_accepted, usual)), _accepted(run, with_doubtful=True)
    seen, found = Counter[Kind](), dict[Kind, Call]()
    for call in usual[0].writes() if usual else ():
        seen[call.kind] += len(call.accepted)
        if has[call.kind] < min(seen[call.kind], least[call.kind]):
            found.setdefault(call.kind, call)
    return [*found.values()]


def departure(run: Run, usual: Sequence[Run]) -> Departure | None:
    if not usual:
        return None
    found = [*_extra_requests(run, usual), *_other_replies(run, usual), *_absent_requests(run, usual)]
    return min(found, key=lambda each: each[0])[1] if found else None


def times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number:,} times")


def _usually(number: int) -> str:
    return f"Without faults it did so only {times(number)}." if number else "Without faults it did not."


def _sent_to(call: Call) -> str:
    caller, callee, _ = kind = call.kind
    return f"{callee} handed {kind} to {caller}" if call.is_pushed else f"{caller} sent {kind} to {callee}"


def _extra_requests(run: Run, usual: Sequence[Run]) -> Iterator[tuple[float, Departure]]:
    most, seen = _most(map(_sent, usual)), Counter[Kind]()
    for call in run.work:
        seen[call.kind] += 1
        if seen[call.kind] > most[call.kind] and call.exchange.fault != "refuse":
            text = f"{_sent_to(call)}{' once more' * bool(most[call.kind])}. {_usually(most[call.kind])}"
            yield call.sent, Departure(call.exchange.number, False, text)
            return


def _absent_requests(run: Run, usual: Sequence[Run]) -> Iterator[tuple[float, Departure]]:
    """It is placed after the call that comes before it without faults."""
    least, seen, previous = _least(map(_sent, usual)), Counter[Kind](), None
    ours = {kind: [each for each in calls if each.is_work] for kind, calls in run.by_kind.items()}
    for call in usual[0].work:
        seen[call.kind] += 1
        if seen[call.kind] <= len(ours.get(call.kind, ())):
            previous = ours[call.kind][seen[call.kind] - 1]
        elif previous and seen[call.kind] <= least[call.kind]:
            text = f"Without faults, {_sent_to(call)} after {previous.name}. In this run it did not."
            yield previous.ended + 0.5, Departure(previous.exchange.number, True, text)
            return


def _other_replies(run: Run, usual: Sequence[Run]) -> Iterator[tuple[float, Departure]]:
    """A body counts only if every run without faults has it, or they agree on all the bodies of its kind."""
    replies = [Counter(filter(None, map(_reply, each.work))) for each in usual]
    most, least, seen = _most(replies), _least(replies), Counter[_Reply]()
    outcomes: dict[Kind, dict[str, None]] = {}
    for kind, word, _ in most:
        outcomes.setdefault(kind, {})[word] = None
    unsteady = {reply[0] for reply in most if most[reply] != least[reply]}
    for call in run.work:
        if not (reply := _reply(call)) or call.kind not in outcomes:
            continue
        seen[reply] += 1
        said = f"{call.kind.callee} answered {call.name} with"
        if reply[1] not in outcomes[call.kind]:
            instead = " or ".join(map(quoted, outcomes[call.kind]))
            text = f"{said} {quoted(reply[1])}. Without faults it answered {instead}."
        elif seen[reply] > most[reply] and (least[reply] or call.kind not in unsteady) and reply[2]:
            assert call.exchange.reply
            text = f"{said} {run.body_of(call.exchange.reply)}. {_usually(most[reply])}"
        else:
            continue
        yield call.answered or 0, Departure(call.exchange.number, True, text)
        return


def _reply(call: Call) -> _Reply | None:
    reply = call.exchange.reply
    if not reply or call.is_pushed:
        return None
    return call.kind, outcome(reply), b"" if call.exchange.is_hidden else reply.body


def _sent(run: Run) -> Counter[Kind]:
    return Counter(call.kind for call in run.work)


def _accepted(run: Run, *, with_doubtful: bool = False) -> Counter[Kind]:
    counts = Counter[Kind]()
    for call in run.writes():
        counts[call.kind] += len(call.accepted) + (with_doubtful and call.is_in_doubt)
    return counts


def _most(counts: Iterable[Counter[K]]) -> Counter[K]:
    return reduce(or_, counts, Counter())


def _least(counts: Iterable[Counter[K]]) -> Counter[K]:
    first, *others = [*counts] or [Counter()]
    return reduce(and_, others, first)
