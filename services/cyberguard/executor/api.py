"""The executor's routes."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from cyberguard.executor.audit import Audit
from cyberguard.executor.ledger import Ledger
from cyberguard.executor.service import Executor
from cyberguard.pacing import paced
from cyberguard.protocol import (
    ApprovalRequest,
    Count,
    Denial,
    Id,
    IncidentsQuery,
    Intervention,
    Message,
    PageSize,
    ProposalRequest,
    Resolution,
    SnapshotQuery,
    Status,
    WitnessResetRequest,
)
from cyberguard.store import LogInvalid
from cyberguard.web.routes import Call, Reply, Route, alive, approver, bearer

_MAX_MATCHES = 10


class ActionsQuery(Message):
    status: Status | None = None
    before: Count | None = None
    limit: PageSize = 100


class PrefixQuery(Message):
    prefix: Id


@dataclass(frozen=True)
class Api:
    executor: Executor
    audit: Audit
    ledger: Ledger

    def routes(self, token: str, reader_token: str, approval_secret: str) -> list[Route]:
        client = [bearer({"client": token})]
        operator = [*client, approver(approval_secret)]
        reader = [bearer({"reader": reader_token})]
        routes = [
            Route("GET", "/health", alive, ()),
            Route("POST", "/actions/propose", self.propose, client),
            Route("GET", "/actions", self.actions, client),
            Route("GET", "/action-ids", self.action_ids, client),
            Route("GET", "/actions/{action_id}", self.show, client),
            Route("POST", "/actions/{action_id}/approve", self.approve, operator),
            Route("POST", "/actions/{action_id}/deny", self.deny, operator),
            Route("POST", "/actions/{action_id}/execute", self.execute, client),
            Route("POST", "/actions/{action_id}/reconcile", self.reconcile, client),
            Route("POST", "/actions/{action_id}/cancel", self.cancel, operator),
            Route("POST", "/actions/{action_id}/resolve", self.resolve, operator),
            Route("POST", "/actions/{action_id}/rollback", self.rollback, operator),
            Route("GET", "/audit/verify", self.verify, [bearer({"client": token, "reader": reader_token})]),
            Route("GET", "/audit/records", self.records, reader),
            Route("GET", "/audit/incidents", self.incidents, reader),
            Route("GET", "/audit/incidents/{incident_id}/events", self.snapshot, reader),
            Route("POST", "/audit/witness/reset", self.reset_witness, operator),
        ]
        return [replace(route, handler=partial(self._reply_after_sync, route.handler)) for route in routes]

    async def _reply_after_sync(self, handler: Callable[[Call], Awaitable[object]], call: Call) -> object:
        try:
            with suppress(LogInvalid):  # then only the routes that report on the ledger can answer
                self.executor.recover()
            return await handler(call)
        finally:
            await self.ledger.synced()

    async def propose(self, call: Call) -> object:
        return await self.executor.propose(call.body(ProposalRequest))

    async def actions(self, call: Call) -> object:
        query = call.query(ActionsQuery)
        page = self.ledger.log.catalog.newest(
            "action", state=query.status, before=query.before, limit=query.limit
        )
        return {
            "actions": [self.executor.show(listed.key) async for listed in paced(page)],
            "next_before": page[-1].first if len(page) == query.limit else None,
        }

    async def action_ids(self, call: Call) -> object:
        prefix = call.query(PrefixQuery).prefix
        return {"action_ids": self.ledger.log.catalog.starting_with("action", prefix, _MAX_MATCHES)}

    async def show(self, call: Call) -> object:
        return self.executor.show(call.id("action_id"))

    async def approve(self, call: Call) -> object:
        return self.executor.approve(call.id("action_id"), call.body(ApprovalRequest))

    async def deny(self, call: Call) -> object:
        return self.executor.deny(call.id("action_id"), call.body(Denial))

    async def execute(self, call: Call) -> object:
        call.body(Message)
        return await self.executor.execute(call.id("action_id"))

    async def reconcile(self, call: Call) -> object:
        call.body(Message)
        return await self.executor.reconcile(call.id("action_id"))

    async def cancel(self, call: Call) -> object:
        return await self.executor.fence(call.id("action_id"), call.body(Intervention))

    async def resolve(self, call: Call) -> object:
        return await self.executor.fence(call.id("action_id"), call.body(Resolution))

    async def rollback(self, call: Call) -> object:
        return await self.executor.rollback(call.id("action_id"), call.body(Intervention))

    async def verify(self, _: Call) -> object:
        return await self.audit.verify()

    async def records(self, _: Call) -> object:
        return Reply(self.ledger.log.history())

    async def incidents(self, call: Call) -> object:
        return self.audit.incidents(call.query(IncidentsQuery))

    async def snapshot(self, call: Call) -> object:
        return await self.audit.snapshot(call.id("incident_id"), call.query(SnapshotQuery))

    async def reset_witness(self, call: Call) -> object:
        return self.audit.reset_witness(call.body(WitnessResetRequest))
