"""Makes one sentence of a failed run, and names its cause.

The sentence tells each fault, and then what came of it: a retry, a write too many or one too few. The cause
leaves the fault out, since many faults show one bug. It names the first write that was repeated and the
first that is missing, so that two bugs which break one invariant stay apart.
"""

from collections.abc import Iterator, Sequence
from math import inf

from cyberlab.explore.baseline import Baseline
from cyberlab.explore.causes import comparison, races
from cyberlab.explore.causes.calls import Call, Run
from cyberlab.explore.causes.changes import Pair, has_repeats, last_like, next_like
from cyberlab.explore.causes.departure import first_departure
from cyberlab.explore.causes.faults import Strike, reception, strikes_and_deaths
from cyberlab.explore.naming import Names
from cyberlab.model.explanation import Explanation
from cyberlab.model.types import is_disk
from cyberlab.runner.result import Result

_MOST_FAULTS = 4
_MOST_DEATHS = 2
_MOST_WRITES = 50
_MOST_REPEATS = 2

_Clause = tuple[float, str]
"""Its moment, and its words."""


def explain(result: Result, baseline: Baseline | None = None) -> Explanation | None:
    names = baseline.names if baseline else Names((), (), result.masker.changes)
    passed = [trial.result for trial in baseline.trials if trial.ending == "passed"] if baseline else []
    run, *usual = (Run(each.history, each.masker, names) for each in (result, *passed))
    return Story(run, usual).explanation()


def cause_of(result: Result, baseline: Baseline) -> str:
    explanation = explain(result, baseline)
    return explanation.cause if explanation else ""


class Story:
    def __init__(self, run: Run, usual: Sequence[Run] = ()) -> None:
        """`usual` are runs that passed without faults."""
        self._run, self._usual = run, usual
        strikes, self._deaths = strikes_and_deaths(run)
        self._since = min(
            [*(each.moment for each in strikes), *(each.moment for each in self._deaths)], default=0
        )
        self._strikes = [each for each in strikes if not each.only_reorders]
        held = [each.call for each in strikes if each.only_reorders]
        is_a_race = bool(held) or (not (strikes or self._deaths) and races.has_concurrent_calls(run))
        self._race = (races.stale_read(run) or races.overtaking(run, held)) if is_a_race else None
        self._retries = {
            strike.moment: next_like(run, _subject(strike.call))
            for strike in self._strikes[:_MOST_FAULTS]
            if strike.troubles_the_caller
        }
        self._repeats = self._find_repeats()
        self._missing = comparison.missing(run, usual)

    def explanation(self) -> Explanation | None:
        """Return nothing for a run with no fault, death or race, since its history then holds no cause."""
        if not (self._strikes or self._deaths or self._race):
            return None
        clauses = sorted(self._clauses(), key=lambda clause: clause[0])
        pair = next(filter(None, [*self._repeats, *self._retries.values()]), None)
        return Explanation(
            self._cause(),
            "; ".join(words for _, words in clauses) + ".",
            sorted({strike.do for strike in self._strikes if strike.repeats}),
            pair.as_retry() if pair else None,
            first_departure(self._run, self._usual, self._since),
        )

    def _find_repeats(self) -> list[Pair]:
        """Return the writes too many that tell most.

        A faulted request's own retry comes first, and then other exact repeats. Those of the playbook, of an
        acknowledgement and of writes that differ count only if there is nothing else.
        """
        retried = [pair for pair in self._retries.values() if pair and pair.are_accepted_writes]
        own = [
            pair
            for pair in retried
            if pair.is_repeat and not any(has_repeats(each, pair.again.kind) for each in self._usual)
        ]
        by_kind = {pair.again.kind: pair for pair in own}
        for call in self._writes_too_many():
            pair = next((each for each in retried if call in (each.first, each.again)), None)
            pair = pair or (last_like(self._run, call) if len(call.accepted) == 1 else None)
            if pair and (self._usual or pair.is_repeat):
                by_kind.setdefault(call.kind, pair)
        pairs = [*by_kind.values()]
        exact = [pair for pair in pairs if pair.is_repeat and not pair.again.is_one_way]
        telling = [pair for pair in exact if pair in own or not pair.again.is_from_a_task]
        others = sorted(pairs, key=lambda pair: (pair.again.is_from_a_task, pair not in exact))
        return telling[:_MOST_REPEATS] or others[:1]

    def _writes_too_many(self) -> list[Call]:
        """With no run to compare with, any write after the first fault or death may be one."""
        if self._usual:
            return comparison.repeated(self._run, self._usual)[:_MOST_WRITES]
        since = self._since if self._strikes or self._deaths else inf
        return [call for call in self._run.writes() if call.sent > since and call.accepted][:_MOST_WRITES]

    # The sentence

    def _clauses(self) -> Iterator[_Clause]:
        for strike in self._strikes[:_MOST_FAULTS]:
            yield strike.moment, str(strike)
            if strike.moment in self._retries:
                yield from self._of_retry(strike, self._retries[strike.moment])
        if more := len(self._strikes[_MOST_FAULTS:]):
            yield self._strikes[_MOST_FAULTS].moment, f"{more:,} more of the faults fired"
        yield from ((death.moment, str(death)) for death in self._deaths[:_MOST_DEATHS])
        if self._race:
            yield self._race.moment, self._race.text
        yield from self._of_redelivery()
        for pair in (each for each in self._repeats if each not in self._retries.values()):
            yield pair.again.sent, _sent_again(pair, f"{pair.again.name} to {pair.again.kind.callee}")
        yield from self._of_missing()

    def _of_retry(self, strike: Strike, pair: Pair | None) -> Iterator[_Clause]:
        subject = _subject(strike.call)
        request = "it" if subject is strike.call and not self._is_interrupted(strike, pair) else subject.name
        if subject.is_one_way and self._repeats and self._repeats[0].again.kind != subject.kind:
            return  # an acknowledgement comes again with the work that it is for
        if not pair:
            went_elsewhere = any(
                kind[::2] == subject.kind[::2] and calls[-1].sent > subject.sent
                for kind, calls in self._run.by_kind.items()
            )
            if not (subject.accepted or went_elsewhere):  # one that was accepted needs no retry
                yield strike.moment, f"{subject.kind.caller} did not send {request} again"
        elif request == "it" and strike.is_late and pair.again.sent < min(strike.call.delivered, default=0):
            yield pair.again.sent, f"meanwhile {_sent_again(pair, request)}"
        else:
            yield pair.again.sent, _sent_again(pair, request)

    def _is_interrupted(self, strike: Strike, pair: Pair | None) -> bool:
        """Say whether another request is told between a fault and its retry, so that "it" would mislead."""
        until = pair.again.sent if pair else strike.moment
        others = [each.moment for each in self._strikes] + [each.sent for each in self._redelivered()]
        others += [each.again.sent for each in self._retries.values() if each]
        others += [each.again.sent for each in self._repeats]
        others += [self._race.moment] if self._race else []
        return any(strike.moment < moment < until for moment in others)

    def _redelivered(self) -> list[Call]:
        """Return the first message that a callee pushed for the second time, if there is one."""
        seen = set()
        for call in self._run.work if self._repeats else ():
            if call.is_pushed and (reply := call.exchange.reply) and reply.body:
                if (call.kind, reply.body) in seen:
                    return [call]
                seen.add((call.kind, reply.body))
        return []

    def _of_redelivery(self) -> Iterator[_Clause]:
        for call in self._redelivered():
            is_marked = call.exchange.reply and call.exchange.reply.fields.get("redelivered")
            what = "the same message again" if is_marked else "a second message with the same content"
            yield call.sent, f"{call.kind.callee} handed {call.kind.caller} {what}"

    def _of_missing(self) -> Iterator[_Clause]:
        if not self._missing:
            return
        caller, callee, _ = kind = self._missing[0].kind
        alike = self._run.by_kind.get(kind, ())
        ours = [call for call in alike if call.is_work]
        if not ours and any(call.exchange.phase == "invariants" for call in alike):
            yield inf, f"{caller} sent {kind} to {callee} only after the invariants had begun"
        elif not ours:
            yield inf, f"{caller} never sent {kind} to {callee}"
        elif any(call.accepted for call in ours):
            yield inf, f"{callee} {ours[0].took} {kind} less often than without faults"
        elif any(call.delivered for call in ours):
            yield inf, f"{callee} never {'committed' if ours[0].is_in_transaction else ours[0].took} {kind}"

    # The cause

    def _cause(self) -> str:
        deaths = filter(None, [*(strike.death for strike in self._strikes), *self._deaths])
        lossy = [death.event.name for death in deaths if death.lost_writes]
        if repeater := next((strike for strike in self._strikes if strike.repeats), None):
            caller, callee, _ = kind = repeater.call.kind
            if len(repeater.call.delivered) > 1:
                return f"{callee} gets a copy of {caller}'s {kind}"
            return f"{caller} gets an earlier reply to its {kind}"
        if self._race and not self._strikes:
            return self._race.cause
        effects = [f"{name} loses writes that it has not synced" for name in lossy[:1]]
        for pair in self._repeats[:1]:
            kind, verb = pair.again.kind, "repeats" if pair.is_repeat else "sends an extra"
            effects.append(f"{kind.caller} {verb} {kind} to {kind.callee}{pair.of_key}")
        for call in self._missing[:1]:
            effects.append(f"{call.kind.caller}'s {call.kind} to {call.kind.callee} goes missing")
        causes = effects or [*dict.fromkeys(map(_mishap, self._strikes[:_MOST_FAULTS]))]
        return ", and ".join(causes or [f"{self._deaths[0].event.name} dies"])


def _subject(call: Call) -> Call:
    """Every commit is like any other, so the first write of its transaction stands for it."""
    return call.commits[0] if call.commits else call


def _sent_again(pair: Pair, request: str) -> str:
    (caller, callee, _), again = pair.again.kind, pair.again
    if pair.is_repeat:
        said = f"{caller} sent {request} again{pair.of_changes}"
    else:
        said = f"{caller} sent another {again.kind}{pair.of_changes}"
    if again.exchange.fault or not again.delivered:  # its own fault tells the rest
        return said
    if pair.are_accepted_writes:
        return f"{said}, and {callee} {again.took} both"
    return f"{said}, and {callee} {reception(again, 'that')}"


def _mishap(strike: Strike) -> str:
    """Name a fault by what it did, for a run that made the same writes as one without faults."""
    call = _subject(strike.call)
    caller, callee, _ = kind = call.kind
    if is_disk(call.exchange.link):
        return f"{caller} dies while it changes its files"
    if strike.death:
        victim = strike.death.event.name
        return (
            f"{victim} dies during its {kind}"
            if victim == caller
            else f"{victim} dies during {caller}'s {kind}"
        )
    if strike.do == "refuse":
        return f"{caller} cannot connect to {callee}"
    if call.is_pushed:
        return f"{caller} does not get {kind} from {callee} as usual"
    if not strike.call.delivered:
        return f"{caller}'s {kind} does not reach {callee}"
    if strike.is_late or not strike.troubles_the_caller:
        return f"{caller}'s {kind} to {callee} takes long"
    return f"{caller} does not get {callee}'s reply to {kind}"
