"""Plausible bugs in the rollback lab's services. `caught_by` may go on to name the scenario's tag."""

from datetime import UTC, datetime

from msgspec.structs import replace

import cyberguard.bridge.main
import cyberguard.executor.main
import cyberguard.gateway.main  # noqa: F401  (imported here, they are forked warm)
from cyberguard import kube
from cyberguard.bridge import dispositions, webhook
from cyberguard.bridge.spool import Spool
from cyberguard.executor import lifecycle
from cyberguard.executor.backends import kubernetes as backend
from cyberguard.executor.backends import revisions
from cyberguard.executor.backends.base import Fenced, Refused, Unknown
from cyberguard.gateway import intake, promql, rollouts
from cyberguard.gateway.guardian import decisions, investigation
from cyberguard.gateway.guardian.context import Context
from cyberguard.gateway.guardian.investigation import Investigation
from cyberguard.gateway.prometheus import Prometheus, Sample, Series
from cyberguard.gateway.verifiers import kubernetes as verifier
from tests.broken.variant import variant, wrap


@variant("gateway", caught_by="rollback/false-recovery --tags old-samples")
def trusts_the_evaluation_time():
    seen = {}

    async def scraped(self, signal, now, seconds):
        for each in (await self._ask(signal.series, now)).json(dict)["data"]["result"]:
            at, value = each["value"]
            seen.setdefault(each["metric"]["pod"], []).append(Sample(at, float(value)))
        return [Series(pod, samples) for pod, samples in seen.items()]

    Prometheus.scraped = scraped


@variant("gateway", caught_by="rollback/false-recovery --tags one-pod-fails")
def lets_one_pod_speak_for_all():
    @wrap(verifier, "_judge_pod")
    def judge_pod(original, pod, found, seen):
        passing = [Series(pod, [Sample(sample.at, 1.0) for sample in each.samples]) for each in found]
        return original(pod, passing, seen)


@variant("gateway", caught_by="rollback/false-recovery --tags undone")
def reads_the_deployment_only_before_sampling():
    @wrap(verifier, "judge")
    def judge(original, action, seen):
        return original(action, replace(seen, rollout_after=seen.rollout))


@variant("gateway", caught_by="rollback/queries --tags five-minutes")
def ignores_the_querys_window():
    promql.window_seconds = lambda expression: 0


@variant("gateway", caught_by="rollback/queries --tags departed-pod")
def ignores_the_lookback():
    @wrap(Prometheus, "outage_window")
    async def outage_window(original, self, signal, *args):
        return signal.window


@variant("gateway", caught_by="rollback/queries --tags fixed-by-hand")
def blames_a_fix_for_the_outage_before_it():
    @wrap(Investigation, "_blames_replaced_pods")
    async def blames_replaced_pods(original, *args):
        return False


@variant("gateway", caught_by="rollback/queries --tags fix-rolling-out")
def blames_a_fix_until_it_has_rolled_out():
    @wrap(investigation, "read_rollout")
    async def read_rollout(original, *args):
        rollout = await original(*args)
        return replace(rollout, pods=[]) if rollout.progress == "incomplete" else rollout


@variant("gateway", caught_by="rollback/slow-scrapes")
def counts_anew_in_each_call():
    verifier.LastObservations.last = lambda self, action: None


@variant("gateway", caught_by="rollback/deadlines --tags earlier")
def believes_any_missed_deadline():
    @wrap(rollouts, "rollout_of")
    def rollout_of(original, deployment, sets, pods, began_at):
        return original(deployment, sets, pods, datetime.min.replace(tzinfo=UTC))


@variant("executor", caught_by="rollback/history --tags restarted")
def takes_a_restart_for_a_release():
    revisions._release = kube.template_digest


@variant("executor", caught_by="rollback/history --tags change-cause")
def keeps_the_bad_change_cause():
    backend.restore_change_cause = lambda guard: []


@variant("executor", caught_by="rollback/admission --tags accepted")
def takes_a_missing_marker_for_a_rejection():
    @wrap(backend, "outcome_of_acceptance")
    def outcome_of_acceptance(original, reply, operation):
        outcome = backend.outcome_of(reply, operation)
        return Refused(outcome.reason, {}) if isinstance(outcome, Unknown) else outcome


@variant("executor", caught_by="rollback/admission --tags rewritten")
def takes_a_rewritten_template_for_anothers_rollout():
    backend._is_anothers_change = lambda deployment, guard: True


@variant("gateway", caught_by="rollback/one-outage")
def rolls_back_once_for_each_incident():
    decisions.awaits_verdict = lambda action: False


@variant("gateway", caught_by="rollback/turns")
def waits_for_a_verdict_that_cannot_come():
    Context.is_covered = lambda self, incident_id: True


@variant("executor", caught_by="rollback/moving-target --tags fixed-meanwhile")
def rolls_back_a_revision_that_nobody_saw_fail():
    @wrap(lifecycle, "propose")
    def propose(original, request, *args):
        request.expects = {}
        return original(request, *args)


@variant("executor", caught_by="rollback/false-recovery --tags good-bad-bad")
def always_picks_the_previous_revision():
    backend.rolled_away_from = lambda earlier: set()


@variant("executor", caught_by="rollback/moving-target --tags last-moment")
def patches_without_preconditions():
    backend.preconditions = lambda guard: []


@variant("executor", caught_by="rollback/patch-trouble --tags duplicate", by_faults_alone=True)
def takes_a_refused_patch_for_a_rejection():
    backend.outcome_of_refusal = lambda deployment, operation, error: Refused(error, {})


@variant("executor", caught_by="rollback/patch-trouble --tags after-cancel", by_faults_alone=True)
def cancels_without_a_fence():
    @wrap(backend.KubernetesBackend, "fence")
    async def fence(original, self, *args):
        outcome = await self.look_up(*args)
        return Fenced({}) if isinstance(outcome, Unknown) else outcome


@variant("bridge", caught_by="rollback/bridge-crash", by_faults_alone=True)
def checkpoints_before_it_forwards():
    @wrap(Spool, "next_batch")
    def next_batch(original, self):
        if (batch := original(self)).occurrences:
            self.checkpoint(batch, [])
        return batch


@variant("bridge", caught_by="rollback/alert-order")
def compares_start_times_as_written():
    webhook._utc = lambda time: time


@variant("bridge", caught_by="rollback/alert-order")
def resolves_by_start_time_alone():
    dispositions.pair = lambda alert, history: (None, alert)


@variant("bridge", caught_by="rollback/alert-batches")
def takes_no_data_for_an_alert():
    webhook.is_monitoring_outage = lambda occurrence: False


@variant("gateway", caught_by="rollback/gateway-down", by_faults_alone=True)
def believes_the_last_delivery_to_arrive():
    @wrap(intake, "updated_alert")
    def updated_alert(original, known, occurrence, cleared_at, now):
        return original(known, replace(occurrence, received_at=now), cleared_at, now)
