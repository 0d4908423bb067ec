"""What verification needs from a target."""

from typing import Annotated, Literal, NamedTuple, Protocol, TypeVar

from msgspec import Meta

from cyberguard.gateway.records import Verdict
from cyberguard.protocol import Action, Id, Message

Observed = TypeVar("Observed")


class Arguments(Message):
    action_id: Annotated[Id | None, Meta(description="The action to verify.")] = None
    run_id: Id | None = None
    window_seconds: Annotated[
        float, Meta(ge=0, le=300, description="Keep probing for this long, instead of once.")
    ] = 0.0
    verdict: Annotated[Id | None, Meta(description="The caller's own verdict: kept, never believed.")] = None


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str
    detail: str


def inconclusive(reason: str, detail: str) -> Judgement:
    return Judgement(Verdict.INCONCLUSIVE, reason, detail)


class Verifier(Protocol[Observed]):
    @property
    def backend(self) -> str:
        """The backend whose actions it can judge."""

    @property
    def execution(self) -> Literal["real", "simulated"]: ...

    def scope(self, arguments: Arguments) -> str:
        """How far its verdict reaches."""

    async def observe(self, action: Action, arguments: Arguments) -> Observed:
        """Look at the target. The result is kept as the evidence's `source`; a failure to see is part of it."""

    def judge(self, action: Action, observed: Observed) -> Judgement:
        """Pure."""
