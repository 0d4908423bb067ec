"""Carries out the lifecycle's decisions against the ledger and the backends.

There is no lock. Reading an action, deciding and recording happen with no `await` between them, and after
every backend call the action is read again.
"""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta

from cyberguard.clock import Clock
from cyberguard.errors import Conflict, Unavailable
from cyberguard.executor import lifecycle
from cyberguard.executor.backends.base import Backend, Outcome, Plan, Unknown
from cyberguard.executor.ledger import Ledger
from cyberguard.executor.policy import Policy
from cyberguard.protocol import (
    DISPATCHED,
    UNSETTLED,
    Action,
    ApprovalRequest,
    Denial,
    Event,
    Intervention,
    Operation,
    Proposal,
    ProposalRequest,
    Status,
)
from cyberguard.web.client import NoAnswer

_Question = Callable[[Proposal, Operation], Awaitable[Outcome]]


class Executor:
    def __init__(self, ledger: Ledger, policy: Policy, clock: Clock, approval_lifetime: timedelta) -> None:
        self._ledger = ledger
        self._policy = policy
        self._clock = clock
        self._approval_lifetime = approval_lifetime
        self._recovered = False
        self._sending: set[str] = set()
        self._expiries: dict[str, asyncio.TimerHandle] = {}

    def recover(self) -> None:
        """Record that the last process's unsettled writes are unknown, and that its approvals have ended.

        It happens once: at the start, or if the ledger was invalid then, as soon as it is restored.
        """
        if self._recovered:
            return
        for action in self._ledger.in_status(Status.APPROVED):
            self.show(action.action_id)
        for status in DISPATCHED:
            for action in self._ledger.in_status(status):
                self._settle(action, Unknown("the executor stopped before it learnt the outcome"))
        self._recovered = True

    async def propose(self, request: ProposalRequest) -> Action:
        if not (action := self._ledger.by_key(request.idempotency_key)):
            plan = await self._plan(request)
            action = self._ledger.by_key(request.idempotency_key) or self._ledger.record(
                None, lifecycle.propose(request, f"act-{uuid.uuid4().hex}", plan.binding, self._clock.now())
            )
        lifecycle.check_repeat(action, request)
        return action

    def show(self, action_id: str) -> Action:
        """The action as it stands now. An approval that has ended is recorded as expired first."""
        action = self._ledger.action(action_id)
        inherited = action.status is Status.APPROVED and self._ledger.is_inherited(action)
        return self._record(action, lifecycle.expire(action, self._clock.now(), inherited=inherited))

    def approve(self, action_id: str, request: ApprovalRequest) -> Action:
        return self._decide(
            action_id, lambda action, now: lifecycle.approve(action, request, self._approval_lifetime, now)
        )

    def deny(self, action_id: str, denial: Denial) -> Action:
        return self._decide(action_id, lambda action, now: lifecycle.deny(action, denial, now))

    async def execute(self, action_id: str) -> Action:
        action = self.show(action_id)
        if action.attempt == 0:
            lifecycle.check_approved(action, self._clock.now())
            plan = await self._plan(action.proposal)
            action = self.show(action_id)
            if action.attempt == 0:
                event = lifecycle.dispatch(action, plan, self._last_dispatched(action), self._clock.now())
                action = self._record(action, event)
                if action.status is Status.DENIED:
                    raise Conflict("binding_changed", f"the proposal is void: {action.reason}", status="denied")
                return await self._write(action)
        return await self.reconcile(action_id)

    async def rollback(self, action_id: str, request: Intervention) -> Action:
        action = self.show(action_id)
        if not lifecycle.repeats_rollback(action, request):
            lifecycle.check_rollback(action, request)
            if not self._policy.admit(action.proposal).can_undo:
                raise Conflict("no_undo", f"{action.proposal.action} has no undo; propose a new action")
            plan = await self._plan(action.proposal)
            action = self.show(action_id)
            if not lifecycle.repeats_rollback(action, request):
                event = lifecycle.roll_back(
                    action, request, plan, self._last_dispatched(action), self._clock.now()
                )
                return await self._write(self._record(action, event))
        return await self.reconcile(action_id)

    async def reconcile(self, action_id: str) -> Action:
        """Learn an attempt's outcome by reading the target, never by writing to it."""
        action = self.show(action_id)
        if action.status not in UNSETTLED:
            return action
        outcome = await self._ask(action, lambda backend: backend.look_up)
        if isinstance(outcome, Unknown) and action_id in self._sending:
            return self.show(action_id)
        return self._settle(action, outcome)

    async def fence(self, action_id: str, request: Intervention) -> Action:
        """Cancel an attempt. With a `Resolution`, abandon it if that fails."""
        action = self.show(action_id)
        lifecycle.check_attempt(action, request)
        if action.status not in UNSETTLED:
            return action
        return self._settle(action, await self._ask(action, lambda backend: backend.fence), request)

    async def _plan(self, request: ProposalRequest) -> Plan:
        backend = self._policy.admit(request)
        try:
            return await backend.plan(request, self._ledger.dispatched_on(request.target))
        except NoAnswer as error:
            raise Unavailable("backend_unavailable", f"nothing was done; {backend.name} gave {error}") from None

    async def _write(self, action: Action) -> Action:
        """Send an attempt's one write, once its dispatch is on disk."""
        self._sending.add(action.action_id)
        try:
            outcome = await self._ask(action, lambda backend: backend.apply)
        finally:
            self._sending.discard(action.action_id)
        return self._settle(action, outcome)

    async def _ask(self, action: Action, question: Callable[[Backend], _Question]) -> Outcome:
        assert action.operation, "only a dispatched action has an outcome"
        await self._ledger.synced()
        backend = self._policy.backend_of(action.proposal)
        if backend is None:
            return Unknown(f"the {action.proposal.binding.backend} backend is no longer configured")
        try:
            return await question(backend)(action.proposal, action.operation)
        except NoAnswer as error:
            return Unknown(f"{backend.name} gave {error}")

    def _last_dispatched(self, action: Action) -> Action | None:
        return next(self._ledger.dispatched_on(action.proposal.target), None)

    def _settle(self, asked: Action, outcome: Outcome, by: Intervention | None = None) -> Action:
        return self._decide(
            asked.action_id, lambda action, now: lifecycle.settle(action, asked.attempt, outcome, now, by)
        )

    def _decide(self, action_id: str, decision: Callable[[Action, datetime], Event | None]) -> Action:
        action = self.show(action_id)
        return self._record(action, decision(action, self._clock.now()))

    def _record(self, action: Action, event: Event | None) -> Action:
        if event:
            action = self._ledger.record(action, event)
        self._watch_expiry(action)
        return action

    def _watch_expiry(self, action: Action) -> None:
        """Record an expiry on time, so that readers of the ledger see it though nobody asks for the action."""
        if timer := self._expiries.pop(action.action_id, None):
            timer.cancel()
        if action.status is Status.APPROVED and action.approval:
            left = (action.approval.expires_at - self._clock.now()).total_seconds()
            timer = asyncio.get_running_loop().call_later(left, self._expire, action.action_id)
            self._expiries[action.action_id] = timer

    def _expire(self, action_id: str) -> None:
        with suppress(Unavailable):  # the next request for this action tries again
            self.show(action_id)
