"""The interface between verification and one kind of target."""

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
    verdict: Annotated[
        Id | None, Meta(description="The caller's own verdict. It is stored, and has no effect.")
    ] = None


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
        """What the verdict covers, for the evidence's `verification_scope`."""

    async def observe(self, action: Action, arguments: Arguments) -> Observed:
        """Read the target. The result, which includes any failure to read, is the evidence's `source`."""

    def judge(self, action: Action, observed: Observed) -> Judgement:
        """Give the verdict on an observation, without any I/O."""
