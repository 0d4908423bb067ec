"""Plausible bugs in the identity lab's services."""

import uuid
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

import cyberguard.executor.main
import cyberguard.gateway.main
import cyberguard.identity.main  # noqa: F401  (imported here, they are forked warm)
from cyberguard import chain, store
from cyberguard.executor import lifecycle
from cyberguard.executor.backends import identity as backend
from cyberguard.executor.backends.base import Applied, Fenced, Refused, Unknown
from cyberguard.executor.ledger import Ledger
from cyberguard.executor.service import Executor
from cyberguard.gateway import evidence
from cyberguard.gateway.records import Verdict
from cyberguard.gateway.verification import Verification
from cyberguard.gateway.verifiers import identity as verifier
from cyberguard.gateway.verifiers.base import Judgement
from cyberguard.gateway.witness import Witness
from cyberguard.identity import accounts
from cyberguard.identity.accounts import Accounts
from cyberguard.protocol import Status
from cyberguard.web import client
from cyberguard.web.client import NoAnswer
from tests.broken.variant import variant, wrap


@variant("executor", caught_by="identity/lost-request", by_faults_alone=True)
def resends_after_a_timeout():
    @wrap(backend.IdentityBackend, "apply")
    async def apply(original, *args):
        try:
            return await original(*args)
        except NoAnswer:
            return await original(*args)


@variant("executor", caught_by="identity/lost-request", by_faults_alone=True)
def writes_again_when_it_finds_no_receipt():
    @wrap(backend.IdentityBackend, "look_up")
    async def look_up(original, self, *args):
        outcome = await original(self, *args)
        return await self.apply(*args) if isinstance(outcome, Unknown) else outcome


@variant("executor", caught_by="identity/executor-crash", by_faults_alone=True)
def records_after_sending():
    unrecorded = {}

    @wrap(Ledger, "record")
    def record(original, self, seen, event):
        if event.status is not Status.EXECUTION_DISPATCHED:
            return original(self, seen, event)
        unrecorded[event.action_id] = lambda: original(self, seen, event)
        return lifecycle.advance(seen, event, "")

    @wrap(Executor, "_settle")
    def settle(original, self, action, *args):
        unrecorded.pop(action.action_id, lambda: None)()
        return original(self, action, *args)


@variant("executor", caught_by="identity/lost-reply", by_faults_alone=True)
def takes_silence_for_a_refusal():
    @wrap(backend.IdentityBackend, "apply")
    async def apply(original, *args):
        try:
            return await original(*args)
        except NoAnswer as error:
            return Refused(str(error), {})


@variant("executor", caught_by="identity/lost-request", by_faults_alone=True)
def takes_no_receipt_for_a_refusal():
    @wrap(backend.IdentityBackend, "look_up")
    async def look_up(original, *args):
        outcome = await original(*args)
        return Refused(outcome.reason, {}) if isinstance(outcome, Unknown) else outcome


@variant("executor", caught_by="identity/cancel", by_faults_alone=True)
def cancels_without_fencing():
    @wrap(backend.IdentityBackend, "fence")
    async def fence(original, self, *args):
        outcome = await self.look_up(*args)
        return Fenced({}) if isinstance(outcome, Unknown) else outcome


@variant("executor", caught_by="identity/bad-receipt", by_faults_alone=True)
def believes_any_receipt():
    @wrap(backend, "outcome_of")
    def outcome_of(original, signed, *args):
        applied = signed.receipt.outcome == "applied"
        return Applied(msgspec.to_builtins(signed.receipt)) if applied else original(signed, *args)


@variant("executor", caught_by="identity/expired-approval")
def ignores_expiry():
    lifecycle.expire = lambda *args, **kwargs: None


@variant("executor", caught_by="identity/restored-approval")
def honours_an_earlier_executors_approval():
    Ledger.is_inherited = lambda *args: False


@variant("executor", caught_by="identity/withdrawn-approval")
def checks_the_approval_only_on_arrival():
    @wrap(lifecycle, "dispatch")
    def dispatch(original, action, *args):
        return original(replace(action, status=Status.APPROVED), *args)


@variant("executor", caught_by="identity/race")
def lets_racing_executes_all_write():
    async def execute(self, action_id):
        seen = self.show(action_id)
        event = lifecycle.dispatch(seen, await self._plan(seen.proposal), None, self._clock.now())
        return await self._write(self._record(self.show(action_id), event))

    Executor.execute = execute


@variant("executor", caught_by="identity/race")
def dispatches_on_what_it_read_before_planning():
    """Requests that take turns do it no harm."""

    @wrap(Executor, "execute")
    async def execute(original, self, action_id):
        if (seen := self.show(action_id)).status is not Status.APPROVED:
            return await original(self, action_id)
        event = lifecycle.dispatch(seen, await self._plan(seen.proposal), None, self._clock.now())
        return await self._write(self._record(self.show(action_id), event))


@variant("executor", caught_by="identity/other-proposal")
def approves_whatever_digest_is_named():
    lifecycle._check_proposal = lambda *args: None


@variant("executor", caught_by="identity/changed-backend")
def does_not_recheck_the_binding():
    lifecycle.drift = lambda *args: None


@variant("executor", caught_by="identity/late-rollback")
def ignores_which_attempt_is_meant():
    lifecycle.check_attempt = lambda *args: None


@variant("executor", caught_by="identity/lost-tail")
def ignores_the_sealed_head():
    @wrap(chain, "verify")
    def verify(original, key, entries, known, start):
        return original(key, entries, (), start)


@variant("executor", caught_by="identity/tampered-ledger")
def validates_only_at_start():
    store.ChainedLog._fingerprint = lambda self: "unchanged"


@variant("executor", caught_by="identity/second-executor")
def shares_its_folder():
    store.log.fcntl.flock = lambda *args: None


@variant("executor", caught_by="identity/detours")
def follows_redirects():
    @wrap(client.Client, "request")
    async def request(original, self, method, path, **options):
        answer = await original(self, method, path, **options)
        if answer.status != 307:
            return answer
        elsewhere = urlsplit(answer.headers["Location"])
        return await original(client.Client(f"http://{elsewhere.netloc}"), method, elsewhere.path, **options)


@variant("executor", caught_by="identity/reused-connection", by_faults_alone=True)
def resends_when_a_reused_connection_dies():
    @wrap(client.Client, "_exchange")
    async def exchange(original, self, *request):
        reused = bool(self._idle)
        try:
            return await original(self, *request)
        except OSError:
            if not reused:
                raise
            return await original(self, *request)


@variant("identity", caught_by="identity/duplicate", by_faults_alone=True)
def forgets_which_operations_it_has_seen():
    @wrap(Accounts, "change")
    def change(original, self, operation_id, *args):
        with self._transaction():
            self._db.execute("UPDATE operations SET id = ? WHERE id = ?", (uuid.uuid4().hex, operation_id))
        return original(self, operation_id, *args)


@variant("gateway", caught_by="identity/replayed-reply")
def skips_the_nonce():
    @wrap(verifier, "_objection")
    def objection(original, probe, action):
        return original(replace(probe, nonce=probe.answer.nonce) if probe.answer else probe, action)


@variant("gateway", caught_by="identity/false-receipt")
def trusts_the_receipt():
    verifier.IdentityVerifier.judge = lambda *args: Judgement(Verdict.VERIFIED, "target_refused", "")


@variant("gateway", caught_by="identity/control-locked-out")
def does_not_probe_the_control():
    @wrap(verifier, "_objection")
    def objection(original, probe, action):
        return None if probe.account == "control-lab" else original(probe, action)


@variant("gateway", caught_by="identity/rollback-during-verification")
def reads_the_action_only_once():
    first_reads = {}

    @wrap(Verification, "_read")
    async def read(original, self, incident_id, action_id):
        if action_id in first_reads:
            return first_reads.pop(action_id)
        first_reads[action_id] = await original(self, incident_id, action_id)
        return first_reads[action_id]


@variant("gateway", caught_by="identity/access-returns")
def once_verified_is_always_verified():
    @wrap(evidence, "verification_of")
    def verification_of(original, action, observations):
        verified = [stored for stored in observations or () if stored.record.verdict is Verdict.VERIFIED]
        return original(action, verified or observations)


@variant("gateway", caught_by="identity/restored-ledger")
def is_no_witness():
    Witness._witness = lambda *args: None


@variant("executor", caught_by="identity/power-loss", by_faults_alone=True)
def does_not_sync_its_ledger():
    store.table.SYNC_FULLY = "PRAGMA synchronous = NORMAL"


@variant("identity", caught_by="identity/power-loss", by_faults_alone=True)
def answers_before_it_syncs():
    accounts.SYNC_FULLY = "PRAGMA synchronous = NORMAL"


@variant("executor", caught_by="identity/power-loss")
def anchors_what_its_predecessor_did_not_sync():
    store.table.sync_inherited = lambda path: None


@variant("identity", caught_by="identity/power-loss")
def vouches_for_what_its_predecessor_did_not_sync():
    accounts.sync_inherited = lambda path: None
