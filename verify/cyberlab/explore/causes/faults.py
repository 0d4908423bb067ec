"""Puts into words what became of a request that met a fault.

The words follow from the events, and not from the fault's name. So a fault that fell short is not told as if it
had worked, and a new fault needs no words of its own.
"""

from dataclasses import dataclass, field

from cyberlab.explore.causes.calls import Call, Run, is_success, times
from cyberlab.model.events import FaultEvent, PowerLost, ServiceEvent
from cyberlab.model.faults import KILLS, LATE, Fault, Step, Steps
from cyberlab.model.types import is_disk


@dataclass
class Death:
    moment: int
    event: ServiceEvent
    loss: PowerLost | None = None

    @property
    def lost_writes(self) -> bool:
        return bool(self.loss and self.loss.lost)

    def __str__(self) -> str:
        if self.loss:
            return f"{self.event.name} lost power{' and what it had not synced' * self.lost_writes}"
        is_killed = self.event.state == "killed"
        return f"{self.event.name} {'was killed' if is_killed else f'exited with {self.event.exit_code}'}"


@dataclass
class Strike:
    """The first firing of one fault."""

    moment: int
    do: str
    call: Call
    firings: int = 1
    states: set[str] = field(default_factory=set)
    death: Death | None = None

    @property
    def steps(self) -> Steps:
        """The fault's steps with its default settings, since the history does not hold the settings."""
        return Fault(self.call.exchange.link, self.do).steps

    @property
    def only_reorders(self) -> bool:
        return Step.YIELD in self.steps

    @property
    def repeats(self) -> bool:
        """Whether it takes something between the services that repeats or replays messages."""
        return len(self.call.delivered) > 1 or Step.REPLAY in self.steps

    @property
    def is_late(self) -> bool:
        return self.steps == LATE

    @property
    def troubles_the_caller(self) -> bool:
        """Whether the caller had reason to send its request again."""
        call, exchange = self.call, self.call.exchange
        if call.is_pushed or is_disk(exchange.link) or self.repeats or Step.REFUSE in self.steps:
            return False
        if call.is_one_way:
            return not call.delivered or self.is_late
        return exchange.caller_got is None or exchange.caller_got is not exchange.reply

    @property
    def _gave_up(self) -> bool:
        return Step.STALL in self.steps and "ended" in self.states and self.call.exchange.caller_got is None

    def __str__(self) -> str:
        more = f" (the first of {self.firings:,} such faults)" if self.firings > 1 else ""
        return self._told() + more

    def _told(self) -> str:
        call, (caller, callee, _) = self.call, self.call.kind
        name = call.name + (f" of {call.commits[0].name}" if call.commits else "")
        if is_disk(call.exchange.link):
            return f"{self.death or f'{caller} was stopped'} just before {name}"
        if Step.REFUSE in self.steps:
            return f"{caller}'s connection to {callee} was refused"
        if call.is_pushed:
            fate = "was held up" if call.exchange.caller_got else "never arrived"
            return f"{callee} handed {name} to {caller}, but {self._and_death()}it {fate}"
        request = f"{caller}'s {name}"
        if not call.delivered:
            return self._undelivered(request)
        if self.is_late:
            return f"{caller} lost its connection while sending {name}, which reached {callee} late"
        if len(call.delivered) > 1:
            answers = " and then ".join(call.outcome(reply) for _, reply in call.replies.values())
            said = f"{request} reached {callee} {times(len(call.delivered))}"
            if len(call.accepted) == len(call.delivered) and call.is_write:
                return f"{said}, and {callee} {call.took} it each time"
            return f"{said}, and {callee} answered {answers}" if answers else said
        if Step.WAIT in self.steps:
            return f"{request} was held up on its way to {callee}"
        return f"{callee} {reception(call, request)}{self._of_reply()}"

    def _and_death(self) -> str:
        return f"{self.death} and " if self.death else ""

    def _undelivered(self, request: str) -> str:
        (caller, callee, _), got = self.call.kind, self.call.exchange.caller_got
        if self.death:
            own = f"its {request.partition(' ')[2]}" if self.death.event.name == caller else request
            return f"{self.death} before {own} reached {'it' if self.death.event.name == callee else callee}"
        if not got:
            return f"{request} never reached {callee}"
        reply = f"an earlier reply, {self.call.outcome(got)}" if self.repeats else self.call.outcome(got)
        return f"{request} never reached {callee}, and {caller} got {reply}"

    def _of_reply(self) -> str:
        caller, reply, got = self.call.kind.caller, self.call.exchange.reply, self.call.exchange.caller_got
        if self.death:
            return f", and then {self.death}" if got else f", but {self.death} before the reply arrived"
        if not reply:
            return ""
        if got is None:
            return (
                f", but {caller} gave up waiting for the reply" if self._gave_up else ", but the reply was lost"
            )
        if got is reply:
            return ", but the reply was held up" * (Step.STALL in self.steps)
        if not got.complete:
            return ", but the reply was cut off"
        return f", but {caller} got {self.call.outcome(got)} instead"


def reception(call: Call, request: str) -> str:
    """Say what a callee did with a request that reached it, as in "accepted it"."""
    reply = call.exchange.reply
    if not reply:
        return f"got {request}"
    if not call.exchange.sent.writes and is_success(reply):
        return f"answered {request}"
    is_accepted = call.accepted or (call.is_in_transaction and is_success(reply))
    return f"{call.took} {request}" if is_accepted else f"answered {request} with {call.outcome(reply)}"


def strikes_and_deaths(run: Run) -> tuple[list[Strike], list[Death]]:
    """Return the faults that fired, and the deaths that none of them caused."""
    strikes: dict[str, Strike] = {}
    firing: list[Strike] = []
    for moment, event in enumerate(run.history):
        if isinstance(event, FaultEvent) and event.state == "fired" and event.exchange in run.calls:
            firing.append(strike := Strike(moment, event.do, run.calls[event.exchange]))
            strikes.setdefault(event.id, strike).firings += strikes[event.id] is not strike
        elif isinstance(event, FaultEvent) and event.id in strikes:
            strikes[event.id].states.add(event.state)
    killers = [each for each in firing if KILLS.intersection(each.steps) and "ineffective" not in each.states]
    others = []
    for death in _deaths(run):
        service = death.event.name.partition("@")[0]
        earlier = (each for each in reversed(killers) if each.moment < death.moment and not each.death)
        killer = next((each for each in earlier if service in each.call.kind[:2]), None)
        if killer and death.event.state == "killed":
            killer.death = death
        else:
            others.append(death)
    return [*strikes.values()], others


def _deaths(run: Run) -> list[Death]:
    deaths: list[Death] = []
    latest: dict[str, Death] = {}
    for moment, (phase, event) in enumerate(run.history.with_phases()):
        if isinstance(event, PowerLost) and event.name in latest:
            latest.pop(event.name).loss = event
        elif isinstance(event, ServiceEvent) and phase not in ("start", "setup", "evidence"):
            if event.state == "killed" or (event.state == "exited" and event.exit_code):
                deaths.append(Death(moment, event))
                latest[event.name] = deaths[-1]
            elif event.state == "started":
                latest.pop(event.name, None)
    return deaths
