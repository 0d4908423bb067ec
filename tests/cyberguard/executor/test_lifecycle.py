"""The real executor, ledger and accounts under arbitrary interleavings of requests, faults, crashes and time.

Only the wire is replaced: by one on which the test decides when each message arrives, and whether it does.
"""

import asyncio
import tempfile
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cyberguard import chain
from cyberguard.clock import Clock
from cyberguard.errors import Conflict, Unavailable
from cyberguard.executor import lifecycle
from cyberguard.executor.backends.base import Plan, Unknown
from cyberguard.executor.backends.identity import change_for, outcome_of
from cyberguard.executor.ledger import Ledger
from cyberguard.executor.policy import Allowed, Policy
from cyberguard.executor.service import Executor
from cyberguard.identity.accounts import Accounts
from cyberguard.protocol import (
    TARGET_ACCOUNT,
    ApprovalRequest,
    Binding,
    Denial,
    Intervention,
    ProposalRequest,
    Resolution,
    SignedReceipt,
    Status,
)
from cyberguard.web.client import NoAnswer

KEY = chain.Key("k" * 32)
LIFETIME = timedelta(seconds=900)
SOME_TIME = datetime(2030, 1, 1, tzinfo=UTC)
VERBS = ["execute", "rollback", "reconcile", "cancel", "resolve"]
FATES = ["arrives", "arrives", "reply lost", "request lost", "late", "twice"]
REACHED = Counter()

# The table of the specification, written out again so that the code's own is not its own judge.
EXECUTION_ENDS = "executed execution_rejected cancelled"
TABLE = {
    "pending_approval": "approved denied",
    "approved": "execution_dispatched denied expired",
    "execution_dispatched": f"{EXECUTION_ENDS} execution_unknown abandoned",
    "execution_unknown": f"{EXECUTION_ENDS} execution_unknown abandoned",
    "executed": "rollback_dispatched",
    "rollback_dispatched": "rolled_back rollback_unknown abandoned executed",
    "rollback_unknown": "rolled_back rollback_unknown abandoned executed",
    "abandoned": f"{EXECUTION_ENDS} rolled_back",
}


class Wire:
    """A backend whose every call waits until the test decides its fate."""

    name, can_undo = "identity", True

    def __init__(self, accounts):
        self.accounts = accounts
        self.waiting = []
        self.writes = Counter()

    async def plan(self, request, earlier):
        binding = Binding(self.name, "real", "origin", self.accounts.environment_id, {})
        return await self._carry(lambda: Plan(binding))

    async def apply(self, proposal, operation):
        self.writes[operation.operation_id] += 1
        change = change_for(proposal, operation)
        return await self._receipt(proposal, operation, self.accounts.change, change, SOME_TIME)

    async def look_up(self, proposal, operation):
        return await self._receipt(proposal, operation, self.accounts.receipt)

    async def fence(self, proposal, operation):
        environment = proposal.binding.environment_id
        return await self._receipt(proposal, operation, self.accounts.fence, environment, SOME_TIME)

    async def _receipt(self, proposal, operation, at_target, *arguments):
        receipt = await self._carry(lambda: at_target(operation.operation_id, *arguments))
        if receipt is None:
            return Unknown("no receipt")
        return outcome_of(
            SignedReceipt(receipt, KEY.sign(msgspec.to_builtins(receipt))), KEY, proposal, operation
        )

    async def _carry(self, arrive):
        reply = asyncio.get_running_loop().create_future()
        self.waiting.append((arrive, reply))
        return await reply


class Remediation:
    def __init__(self):
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.loop = asyncio.new_event_loop()
        self.accounts = Accounts(self.folder / "identity.db", [TARGET_ACCOUNT])
        self.wire = Wire(self.accounts)
        self.requests, self.late, self.ids = [], [], []
        self.wall, self.steady = SOME_TIME.timestamp(), 0.0
        self.ledger = None
        self.restart()

    def close(self):
        REACHED.update(entry.record.event for name in self.ids for entry in self.ledger.entries(name))
        self._die()
        self.loop.close()
        self.scratch.cleanup()

    def _turn(self):
        async def until_all_wait_on_the_wire():
            for _ in range(16):
                await asyncio.sleep(0)

        self.loop.run_until_complete(until_all_wait_on_the_wire())
        for request in [request for request in self.requests if request.done()]:
            self.requests.remove(request)
            with suppress(Conflict, Unavailable):
                request.result()

    def _send(self, request):
        async def served():
            result = request()
            return await result if asyncio.iscoroutine(result) else result

        self.requests.append(task := self.loop.create_task(served()))
        self._turn()
        return task

    def _die(self):
        self._turn()
        for pending in (*self.requests, *self.executor._expiries.values()):
            pending.cancel()
        self.requests.clear()
        self._turn()
        self.late += [arrive for arrive, _ in self.wire.waiting]
        self.wire.waiting.clear()
        self.ledger.log.close()

    def _action(self, pick):
        return self.ledger.action(self.ids[pick % len(self.ids)])

    def propose(self, approved):
        for index, is_approved in enumerate(approved):
            request = ProposalRequest(
                incident_id="i",
                run_id="r",
                action="disable",
                target=TARGET_ACCOUNT,
                reason="r",
                idempotency_key=str(index),
            )
            proposing = self._send(lambda request=request: self.executor.propose(request))
            self.carry(0, "arrives")
            self.ids.append(proposing.result().action_id)
            if is_approved:
                self.decide(index, "approve")

    def decide(self, pick, verb):
        action = self._action(pick)
        body = ApprovalRequest(action.proposal_sha256, "operator") if verb == "approve" else Denial()
        self._send(lambda: getattr(self.executor, verb)(action.action_id, body))

    def step(self, random):
        """One thing happens. Requests mostly suit their action, so that runs get deep into the table."""
        pick, roll = random.randrange(6), random.random()
        if roll < 0.02:
            self.pass_time(random.choice([100, 901]))
        elif roll < 0.06:
            self.restart()
        elif roll < 0.1:
            self.decide(pick, random.choice(["approve", "approve", "deny"]))
        elif roll < 0.2 and self.late:
            self.late.pop(pick % len(self.late))()
        elif roll < 0.5 and self.wire.waiting:
            self.carry(pick, random.choice(FATES))
        else:
            status = self._action(pick).status
            suited = {Status.APPROVED: ["execute"], Status.EXECUTED: ["rollback"]}.get(status, VERBS[2:])
            verb = random.choice(suited if random.random() < 0.8 else VERBS)
            self.ask(pick, verb, random.random() < 0.2, random.choices(FATES, k=random.choice([0, 1, 2, 2])))

    def ask(self, pick, verb, stale, fates):
        action = self._action(pick)
        name, attempt = action.action_id, action.attempt - stale
        self._send(
            {
                "execute": lambda: self.executor.execute(name),
                "reconcile": lambda: self.executor.reconcile(name),
                "rollback": lambda: self.executor.rollback(name, Intervention(attempt)),
                "cancel": lambda: self.executor.fence(name, Intervention(attempt)),
                "resolve": lambda: self.executor.fence(name, Resolution(attempt, finding="gone")),
            }[verb]
        )
        for fate in fates:
            if self.wire.waiting:
                self.carry(-1, fate)

    def carry(self, pick, fate):
        arrive, reply = self.wire.waiting.pop(pick % len(self.wire.waiting))
        answer = arrive() if fate in ("arrives", "reply lost", "twice") else None
        if fate in ("late", "twice"):
            self.late.append(arrive)
        if fate in ("arrives", "twice"):
            reply.set_result(answer)
        else:
            reply.set_exception(NoAnswer(fate))
        self._turn()

    def pass_time(self, seconds):
        self.wall += seconds
        self.steady += seconds

    def restart(self, then=lambda: None):
        if self.ledger:
            self._die()
        self.ledger = Ledger(self.folder / "executor", KEY)
        policy = Policy({"disable": self.wire}, [Allowed("disable", "*")], needs_run=True)
        self.executor = Executor(self.ledger, policy, Clock(lambda: self.wall, lambda: self.steady), LIFETIME)
        self._send(lambda: (self.executor.recover(), then()))

    def one_attempt_is_one_write_and_is_recorded_first(self):
        records = [entry.record for name in self.ids for entry in self.ledger.entries(name)]
        assert self.wire.writes == Counter(r.operation.operation_id for r in records if r.operation)
        assert set(self.wire.writes.values()) <= {1}

    def every_move_is_in_the_table_and_every_dispatch_had_a_live_approval(self):
        for name in self.ids:
            for before, after in pairwise(entry.record for entry in self.ledger.entries(name)):
                assert after.status in TABLE.get(before.status, "").split()
                if after.status is Status.EXECUTION_DISPATCHED:
                    assert after.at - before.at < LIFETIME

    def at_most_one_action_holds_the_target(self):
        statuses = [self.ledger.action(name).status for name in self.ids]
        assert sum(status.endswith(("_dispatched", "_unknown")) for status in statuses) <= 1

    def no_settled_state_contradicts_the_target(self):
        for action in map(self.ledger.action, self.ids):
            receipts = [self.accounts.receipt(f"{action.action_id}-{n + 1}") for n in range(action.attempt)]
            applied = [receipt is not None and receipt.outcome == "applied" for receipt in receipts]
            if action.status in (
                Status.EXECUTED,
                Status.ROLLED_BACK,
                Status.CANCELLED,
                Status.EXECUTION_REJECTED,
            ):
                assert all(receipts), (
                    "a settled attempt must be final at the target, or a late copy could apply"
                )
                assert sum(applied) == {Status.EXECUTED: 1, Status.ROLLED_BACK: 2}.get(action.status, 0)
                in_force = self.accounts.account(TARGET_ACCOUNT).action_id == action.action_id
                assert in_force == (action.status is Status.EXECUTED)


@pytest.mark.slow
def test_no_interleaving_breaks_a_rule():
    @settings(max_examples=120)
    @given(random=st.randoms(use_true_random=True))
    def run(random):
        with closing(Remediation()) as machine:
            machine.propose([random.random() < 0.9 for _ in range(3)])
            for _ in range(50):
                machine.step(random)
                machine.one_attempt_is_one_write_and_is_recorded_first()
                machine.every_move_is_in_the_table_and_every_dispatch_had_a_live_approval()
                machine.at_most_one_action_holds_the_target()
                machine.no_settled_state_contradicts_the_target()

    run()

    assert set(REACHED) >= {*Status, "rollback_cancelled"} - {Status.PENDING_APPROVAL}


def test_the_transitions_are_the_specifications():
    assert {status: set(moves.split()) for status, moves in TABLE.items()} == lifecycle.TRANSITIONS


@pytest.fixture
def machine():
    machine = Remediation()
    machine.propose([True])
    yield machine
    machine.close()


def test_a_backward_clock_step_does_not_revive_an_approval(machine):
    machine.pass_time(901)
    machine.wall -= 901

    machine.ask(0, "execute", 0, ["arrives", "arrives"])

    assert machine._action(0).status is Status.EXPIRED


@pytest.mark.parametrize("step", [-60, 0, 1])
def test_an_approval_ends_with_its_executor_whatever_the_clock_says(machine, step):
    machine.wall += step

    machine.restart()

    assert machine._action(0).status is Status.EXPIRED
    assert "has stopped" in machine._action(0).reason


def test_it_stays_ended_if_the_record_of_that_is_lost(machine):
    machine.restart(then=lambda: machine.ledger.log._drop_staged())  # as on a full disk
    assert machine._action(0).status is Status.APPROVED

    machine.ask(0, "execute", 0, ["arrives", "arrives"])

    assert (machine._action(0).status, machine.wire.writes) == (Status.EXPIRED, {})


def test_an_approval_that_expires_during_the_last_read_is_not_used(machine):
    machine.ask(0, "execute", 0, [])
    machine.pass_time(900)

    machine.carry(0, "arrives")

    assert (machine._action(0).status, machine.wire.writes) == (Status.EXPIRED, {})


def test_an_append_is_a_compare_and_set(machine):
    seen = machine._action(0)
    machine.decide(0, "deny")

    with pytest.raises(Conflict, match="changed"):
        machine.ledger.record(seen, lifecycle.expire(seen, SOME_TIME + LIFETIME))


def test_no_write_leaves_when_its_dispatch_was_lost_before_the_sync(machine):
    machine.ask(0, "execute", 0, [])
    arrive, reply = machine.wire.waiting.pop()
    reply.set_result(arrive())
    machine.loop.run_until_complete(asyncio.sleep(0))
    assert machine._action(0).status is Status.EXECUTION_DISPATCHED
    (request,) = machine.requests

    machine.ledger.log._drop_staged()  # as when another request's record does not fit on the disk
    machine._turn()

    assert request.exception().code == "storage_failed"
    assert (machine._action(0).status, machine.wire.writes) == (Status.APPROVED, {})
