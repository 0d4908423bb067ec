"""What the lifecycle needs from a target."""

from collections.abc import Iterator
from typing import Protocol

from msgspec import Struct, field

from cyberguard.protocol import Action, Binding, Json, Operation, Proposal, ProposalRequest


class Plan(Struct, frozen=True):
    binding: Binding
    guard: Json = field(default_factory=dict)
    """What the write's preconditions need. Unlike the binding, it may change between proposal and dispatch."""


class Applied(Struct, frozen=True):
    receipt: Json


class Refused(Struct, frozen=True):
    """Proof that the operation never applied and never can."""

    reason: str
    receipt: Json


class Fenced(Struct, frozen=True):
    """Proof that the operation never applied and never can, because an operator cancelled it."""

    receipt: Json


class Unknown(Struct, frozen=True):
    reason: str


Outcome = Applied | Refused | Fenced | Unknown


class Backend(Protocol):
    """A kind of target. Each call may raise `NoAnswer`, which for a dispatched operation means `Unknown`."""

    name: str
    can_undo: bool

    async def plan(self, request: ProposalRequest, earlier: Iterator[Action]) -> Plan:
        """Read the target and say what would be done, or raise a `Refusal`.

        It is called for the proposal and again before each dispatch. `earlier` are the actions that were
        dispatched on this target, newest first.
        """

    async def apply(self, proposal: Proposal, operation: Operation) -> Outcome:
        """Send the one write."""

    async def look_up(self, proposal: Proposal, operation: Operation) -> Outcome:
        """Find out what became of the write, by reading alone."""

    async def fence(self, proposal: Proposal, operation: Operation) -> Outcome:
        """Find out what became of the write, or else make sure that it never applies."""
