"""An action as the operator's commands report it: the executor's record, and the gateway's verification."""

from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Struct

from cyberguard.next_steps import NextStep, next_step
from cyberguard.protocol import Action, Json, Status


class Verification(Struct):
    status: str
    """The gateway's, or `unknown` if the gateway could not be asked."""
    reason: str | None = None
    detail: str | None = None
    verification_scope: str | None = None
    tool_call_id: str | None = None
    observed_at: datetime | None = None


class Report(NamedTuple):
    action: Action
    verification: Verification
    next_step: NextStep

    @classmethod
    def of(cls, action: Action, verification: Verification | None = None) -> "Report":
        verification = verification or Verification(action.verification_status)
        return cls(action, verification, next_step(action, verification.status))

    @property
    def is_in_effect(self) -> bool:
        return self.action.status is Status.EXECUTED

    def as_json(self) -> Json:
        fields: Json = msgspec.to_builtins(self.action)
        if self.verification.status != "unknown":
            fields["verification_status"] = self.verification.status
        return fields | {"verification": self.verification, "next_step": self.next_step}
