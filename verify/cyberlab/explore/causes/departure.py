"""Finds where a failed run first departs from runs without faults: in a request, a reply, or a silence."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cyberlab.explore.causes.calls import Call, Kind, Run, leaves, quoted, times
from cyberlab.explore.causes.comparison import expected, least_of, most_of
from cyberlab.model.explanation import Departure
from cyberlab.model.matching import json_in

_MOST_DIGITS = 5
"""A value with more may be a time, on which two runs can agree by chance."""
_MOST_REPLIES = 500

_Found = Iterator[tuple[float, Departure]]
"""Each with its moment."""


def first_departure(run: Run, usual: Sequence[Run], since: int) -> Departure | None:
    """`since` is the moment of the first fault. What differs before that is chance."""
    if not usual:
        return None
    extra, other = _extra_requests(run, usual), _other_replies(run, usual, since)
    firsts = next((each for each in extra if each[0] > since), None), next(other, None)
    found = [*filter(None, [*firsts, next(_absent_requests(run, usual), None)])]
    return min(found, key=lambda each: each[0])[1] if found else None


def _extra_requests(run: Run, usual: Sequence[Run]) -> _Found:
    most, seen = most_of(map(_sent, usual)), Counter[Kind]()
    for call in run.work:
        seen[call.kind] += 1
        if seen[call.kind] > most[call.kind] and call.exchange.fault != "refuse":
            text = f"{_sent_to(call)}{' once more' * bool(most[call.kind])}. {_usually(most[call.kind])}"
            yield call.sent, Departure(call.exchange.number, False, text)


def _absent_requests(run: Run, usual: Sequence[Run]) -> _Found:
    """Each is placed after the call that comes before it without faults."""
    least, seen, ours = least_of(map(_sent, usual)), Counter[Kind](), _by_kind(run.work)
    previous = None
    for call in expected(run, usual):
        seen[call.kind] += 1
        if seen[call.kind] <= len(ours.get(call.kind, ())):
            previous = ours[call.kind][seen[call.kind] - 1]
        elif previous and seen[call.kind] <= least[call.kind]:
            text = f"Without faults, {_sent_to(call)} after {previous.kind}. In this run it did not."
            yield previous.ended + 0.5, Departure(previous.exchange.number, True, text)


def _other_replies(run: Run, usual: Sequence[Run], since: int) -> _Found:
    """A reply is compared with the one at its place among those of its kind, or else with the last."""
    theirs = [_by_kind(_answered(each)) for each in usual]
    seen, budget = Counter[Kind](), _MOST_REPLIES
    for call in _answered(run):
        seen[call.kind] += 1
        if (call.answered or 0) < since or not all(call.kind in each for each in theirs):
            continue
        peers = [each[call.kind][min(seen[call.kind], len(each[call.kind])) - 1] for each in theirs]
        ours, others = _aspects(run, call), [*map(_aspects, usual, peers)]
        for name, value in ours.items():
            usually = {each.get(name) for each in others}
            if len(usually) == 1 and (instead := usually.pop()) not in (None, value):
                text = f"{call.kind.callee} answered {call.name} with {value}."
                text += f" Without faults it answered {instead}."
                yield call.answered or 0, Departure(call.exchange.number, True, text)
        if not (budget := budget - 1):
            return


def _aspects(run: Run, call: Call) -> dict[str, str]:
    """Return what can be compared of a reply, in words: its outcome, and its body or each value in that."""
    reply = call.exchange.reply
    assert reply
    parts, is_shown = {}, reply.body and not call.exchange.is_hidden
    if is_shown and isinstance(data := json_in(reply.body), dict):
        values = leaves(run.masker.data(data))
        parts = {
            name: quoted(f"{name.removeprefix('json.')}: {text}") for name, text in values if _is_steady(text)
        }
    elif is_shown and _is_steady(body := run.body_of(reply)):
        parts = {"body": body}
    return {"outcome": call.outcome(reply), **parts}


def _is_steady(value: str) -> bool:
    """Say whether runs can be compared by it. A credential cannot, since each run numbers them afresh."""
    return sum(map(str.isdigit, value)) <= _MOST_DIGITS and "[credential" not in value


def _answered(run: Run) -> list[Call]:
    calls = (call for call in run.work if call.replies and not call.is_pushed)
    return sorted(calls, key=lambda call: call.answered or 0)


def _by_kind(calls: Sequence[Call]) -> dict[Kind, list[Call]]:
    by_kind: dict[Kind, list[Call]] = {}
    for call in calls:
        by_kind.setdefault(call.kind, []).append(call)
    return by_kind


def _sent(run: Run) -> Counter[Kind]:
    return Counter(call.kind for call in run.work)


def _sent_to(call: Call) -> str:
    caller, callee, _ = kind = call.kind
    return f"{callee} handed {kind} to {caller}" if call.is_pushed else f"{caller} sent {kind} to {callee}"


def _usually(number: int) -> str:
    return f"Without faults it did so only {times(number)}." if number else "Without faults it did not."
