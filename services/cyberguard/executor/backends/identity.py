"""Disables an account at the identity service, and restores it as the undo."""

from collections.abc import Iterator

import msgspec

from cyberguard import chain
from cyberguard.executor.backends.base import Applied, Fenced, Outcome, Plan, Refused, Unknown
from cyberguard.protocol import (
    AccountChange,
    Action,
    Binding,
    Fence,
    Health,
    Operation,
    Proposal,
    ProposalRequest,
    SignedReceipt,
)
from cyberguard.settings import Settings
from cyberguard.web.client import Client


class IdentityBackend:
    name = "identity"
    can_undo = True

    def __init__(self, settings: Settings) -> None:
        self._client = Client(settings.origin("LAB_URL"), timeout=settings.backend_timeout)
        self._token = settings.secret("LAB_ADMIN_TOKEN")
        self._key = chain.Key(self._token)

    async def plan(self, request: ProposalRequest, earlier: Iterator[Action]) -> Plan:
        health = (await self._client.request("GET", "/health")).ok(Health)
        change = {"operation": "disable", "account": request.target}
        return Plan(Binding(self.name, "real", self._client.origin, health.environment_id, change))

    async def apply(self, proposal: Proposal, operation: Operation) -> Outcome:
        return await self._send("POST", "", change_for(proposal, operation), proposal, operation)

    async def look_up(self, proposal: Proposal, operation: Operation) -> Outcome:
        return await self._send("GET", "", None, proposal, operation)

    async def fence(self, proposal: Proposal, operation: Operation) -> Outcome:
        return await self._send("POST", "/fence", Fence(proposal.binding.environment_id), proposal, operation)

    async def _send(
        self, method: str, suffix: str, body: object, proposal: Proposal, operation: Operation
    ) -> Outcome:
        path = f"/operations/{operation.operation_id}{suffix}"
        answer = await self._client.request(method, path, token=self._token, json=body)
        if answer.status == 404:
            return Unknown("identity has no receipt, but the request may still be on its way")
        return outcome_of(answer.json(SignedReceipt), self._key, proposal, operation)


def change_for(proposal: Proposal, operation: Operation) -> AccountChange:
    assert proposal.run_id, "lab mode admits no proposal without a run"
    return AccountChange(
        "restore" if operation.undo else "disable",
        proposal.target,
        proposal.binding.environment_id,
        proposal.action_id,
        proposal.run_id,
    )


def outcome_of(signed: SignedReceipt, key: chain.Key, proposal: Proposal, operation: Operation) -> Outcome:
    """What a receipt proves about this operation. The HTTP status that came with it proves nothing."""
    receipt, fields = signed.receipt, msgspec.to_builtins(signed.receipt)
    if not chain.same(key.sign(fields), signed.signature):
        return Unknown("the receipt's signature is not the identity service's")
    if receipt.operation_id != operation.operation_id:
        return Unknown("the receipt is for another operation")
    if receipt.environment_id != proposal.binding.environment_id:
        return Unknown("the receipt is from another environment")
    if receipt.outcome == "fenced":
        return Fenced(fields)
    if receipt.request != change_for(proposal, operation):
        return Unknown("the receipt is for another request")
    return Applied(fields) if receipt.outcome == "applied" else Refused(receipt.reason or "refused", fields)
