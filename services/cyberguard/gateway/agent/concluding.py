"""Takes an agent's conclusion. One that lacks evidence is sent back once; after that it is unsupported."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict, replace

from cyberguard.clock import Clock
from cyberguard.errors import Conflict, NotFound
from cyberguard.gateway.agent.support import support_for
from cyberguard.gateway.dossier import gather_trusted
from cyberguard.gateway.records import Conclusion, ConclusionStatus, Log, Outcome
from cyberguard.gateway.tools import Effect, Tool
from cyberguard.gateway.witness import Witness
from cyberguard.protocol import Id, Json, Message, Prose


class ConcludeRequest(Message):
    incident_id: Id
    outcome: Outcome
    summary: Annotated[Prose, Meta(description="For the people who read the incident. It is not evidence.")]


def status_of(supported: bool, earlier: Sequence[Conclusion], opened_at: datetime | None) -> ConclusionStatus:
    """An unsupported conclusion is sent back once each time that its incident is opened or reopened."""
    if supported:
        return ConclusionStatus.FINDING
    since = (each for each in earlier if opened_at is None or each.at >= opened_at)
    warned = any(each.decision is ConclusionStatus.SENT_BACK for each in since)
    return ConclusionStatus.UNSUPPORTED if warned else ConclusionStatus.SENT_BACK


class Concluding:
    def __init__(self, witness: Witness, log: Log, clock: Clock) -> None:
        self._witness = witness
        self._log = log
        self._clock = clock

    def tool(self) -> Tool[ConcludeRequest]:
        description = (
            "Ends your work on an incident. The outcome must rest on what the other tools stored: `resolved` "
            "on a verified action, `false_alarm` on an inspection that found no breach, `needs_operator` on an "
            "inspection or a proposal. Without that you are sent back once, with what is missing; a second "
            "such conclusion is stored as unsupported. No conclusion changes the incident's stage."
        )
        return Tool("guardian/conclude", description, ConcludeRequest, self.conclude, Effect.RECORDS)

    async def conclude(self, request: ConcludeRequest) -> Json:
        dossier = await gather_trusted(self._witness, self._log, request.incident_id)
        # Nothing is awaited from here on, so of two calls at once only one is sent back.
        if dossier.known_empty and not dossier.alert:
            reason = f"there is no incident {request.incident_id}"
            raise NotFound("unknown_incident", reason, next="call incidents_list")
        rests_on, missing_steps = support_for(request.outcome, dossier)
        earlier, opened_at = dossier.conclusions, dossier.alert.opened_at if dossier.alert else None
        conclusion = Conclusion(
            **asdict(request),
            decision=status_of(not missing_steps, earlier, opened_at),
            rests_on=[] if missing_steps else rests_on,
            missing=[step.missing for step in missing_steps],
            at=self._clock.now(),
        )
        sent_back = conclusion.decision is ConclusionStatus.SENT_BACK
        if earlier and not sent_back and earlier[-1] == replace(conclusion, at=earlier[-1].at):
            conclusion = earlier[-1]
        else:
            self._log.append(conclusion)
        if sent_back:
            reason = f"the outcome {request.outcome} lacks: {', '.join(conclusion.missing)}"
            raise Conflict("sent_back", reason, missing=conclusion.missing, next=missing_steps[0].next)
        advice = (
            f"the conclusion is stored as unsupported; stop, or {missing_steps[0].next}"
            if missing_steps
            else "stop: the finding is stored"
        )
        return asdict(conclusion) | {"next": advice}
