"""The typed messages that services send each other, and that the ledger stores."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, to_builtins

from cyberguard import chain

Id = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:-]*$(?!\n)", max_length=128)]
Name = Annotated[str, Meta(pattern=r"^\S(.*\S)?$(?!\n)", max_length=320)]
Prose = Annotated[str, Meta(pattern=r"\S", max_length=4000)]
Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$(?!\n)")]
Count = Annotated[int, Meta(ge=0, le=2**53)]
PageSize = Annotated[int, Meta(ge=1, le=500)]
Json = dict[str, Any]


class Message(Struct, forbid_unknown_fields=True, gc=False):
    # No message is in a cycle. Without `gc=False`, collections stall a service that reads a large incident.

    def digest(self) -> str:
        return chain.digest(to_builtins(self))


class ErrorReply(Struct):
    """The body of a refusal."""

    error: str
    reason: str


# The identity service

TARGET_ACCOUNT = "compromised-lab"
CONTROL_ACCOUNT = "control-lab"


class Health(Struct, frozen=True):
    environment_id: Id
    status: str = "ok"


class Access(Message):
    account: str
    decision: Literal["allowed", "denied"]
    nonce: str
    environment_id: str


class AccountChange(Message):
    operation: Literal["disable", "restore"]
    account: Name
    environment_id: Id
    action_id: Id
    run_id: Id


class Fence(Message):
    environment_id: Id


class Receipt(Message):
    """The final outcome of one operation ID in one environment."""

    operation_id: str
    environment_id: str
    outcome: Literal["applied", "refused", "fenced"]
    request: AccountChange | None
    reason: str | None
    at: datetime


class SignedReceipt(Struct, frozen=True):
    receipt: Receipt
    signature: str


# The executor


class Status(StrEnum):
    PENDING_APPROVAL = "pending_approval"
    APPROVED = "approved"
    DENIED = "denied"
    EXPIRED = "expired"
    EXECUTION_DISPATCHED = "execution_dispatched"
    EXECUTION_UNKNOWN = "execution_unknown"
    EXECUTED = "executed"
    EXECUTION_REJECTED = "execution_rejected"
    CANCELLED = "cancelled"
    ABANDONED = "abandoned"
    ROLLBACK_DISPATCHED = "rollback_dispatched"
    ROLLBACK_UNKNOWN = "rollback_unknown"
    ROLLED_BACK = "rolled_back"


DISPATCHED = {Status.EXECUTION_DISPATCHED, Status.ROLLBACK_DISPATCHED}
HOLDS_TARGET = DISPATCHED | {Status.EXECUTION_UNKNOWN, Status.ROLLBACK_UNKNOWN}
UNSETTLED = HOLDS_TARGET | {Status.ABANDONED}
NEVER_APPLIED = {Status.DENIED, Status.EXPIRED, Status.EXECUTION_REJECTED, Status.CANCELLED}


class ProposalRequest(Message, kw_only=True):
    incident_id: Id
    run_id: Id | None = None
    action: Id
    target: Name
    reason: Prose
    idempotency_key: Name
    model_mode: Id = "unspecified"
    expects: dict[Id, Name | None] | UnsetType = UNSET
    """Values that the binding's `request` must have, so that outdated evidence cannot lead to a proposal."""


class Binding(Message):
    """What a proposal will do and where. If any of it differs at dispatch, the proposal is void."""

    backend: str
    execution: Literal["real", "simulated"]
    origin: str
    environment_id: str
    request: Json


class Proposal(ProposalRequest, kw_only=True):
    """Everything that an approval covers; `proposal_sha256` is its digest."""

    action_id: str
    binding: Binding


class ApprovalRequest(Message):
    proposal_sha256: Sha256
    approver: Name


class Approval(ApprovalRequest):
    expires_at: datetime


class Denial(Message):
    approver: Name | None = None
    reason: Prose | None = None
    proposal_sha256: Sha256 | None = None


class Intervention(Message):
    """An operator's cancel or rollback, tied to the attempt that the action showed when they decided."""

    attempt: Count = 1
    approver: Name | None = None
    reason: Prose | None = None


class Resolution(Intervention, kw_only=True):
    finding: Prose


class Operation(Message):
    """One attempt's one write. `guard` holds what the backend read just before it, for its preconditions."""

    operation_id: str
    target: str
    undo: bool
    guard: Json


class Event(Message, kw_only=True, omit_defaults=True, tag="action"):
    """One ledger record: an action's move to `status`."""

    event: str
    status: Status
    attempt: int
    at: datetime
    action_id: str
    incident_id: str
    run_id: str | None
    proposal: Proposal | None = None
    approval: Approval | None = None
    operation: Operation | None = None
    receipt: Json | None = None
    approver: str | None = None
    reason: str | None = None
    finding: str | None = None


class WitnessResetRequest(Message):
    length: Count
    head: Sha256
    approver: Name
    reason: Prose


class WitnessReset(WitnessResetRequest, tag="witness_reset"):
    """One ledger record: an operator accepts that the ledger no longer holds a position that was witnessed."""

    at: datetime


class Action(Message, kw_only=True):
    """An action's present state, derived from its ledger records."""

    action_id: str
    status: Status
    attempt: int
    """The attempt is 0 until dispatch, 1 for the execution, and one more for each rollback."""
    proposal_sha256: str
    proposal: Proposal
    approval: Approval | None = None
    operation: Operation | None = None
    receipt: Json | None = None
    result: Literal["applied", "simulated_success"] | None = None
    verification_status: Literal["pending", "not_applicable"] = "not_applicable"
    reason: str | None = None
    updated_at: datetime
    head: str
    """The MAC of its newest record, which changes whenever the action does."""


class LedgerEntry(Message):
    sequence: int
    mac: str
    record: Event


class AuditQuery(Message):
    nonce: Id | None = None
    witness: Count = 0
    witness_head: Sha256 | None = None


class SnapshotQuery(AuditQuery):
    run_id: Id | None = None
    action_id: Id | None = None
    limit: PageSize | None = None
    """A page has at most this many actions, fewer if they are large. Without a limit there is one page."""
    after: Count = 0
    through: Count | None = None
    """Leave out the records after this one, so that every page shows the same moment."""


class IncidentsQuery(AuditQuery):
    after: Count = 0


class Attestation(Message):
    """The executor's statement that its ledger was valid, with the MAC at the position last witnessed."""

    nonce: str | None
    validated_at: datetime
    length: int
    head: str
    mac_at_witness: str | None
    witness_reset: WitnessReset | None


class Attested(Message):
    ledger: Attestation


class Snapshot(Attested):
    events: list[LedgerEntry]
    actions: list[Action]
    next_after: int | None = None


class LedgerIncidents(Attested):
    incident_ids: list[str]
    next_after: int
