"""Plausible bugs in the rollback lab's services. `caught_by` may go on to name the scenario's tag."""

from msgspec.structs import replace

import cyberguard.bridge.main
import cyberguard.executor.main
import cyberguard.gateway.main  # noqa: F401  (imported here, they are forked warm)
from cyberguard.bridge import webhook
from cyberguard.bridge.spool import Spool
from cyberguard.executor import lifecycle
from cyberguard.executor.backends import kubernetes as backend
from cyberguard.executor.backends.base import Fenced, Refused, Unknown
from cyberguard.gateway import intake
from cyberguard.gateway.guardian import decisions
from cyberguard.gateway.guardian.cases import Cases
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


@variant("gateway", caught_by="rollback/one-outage")
def rolls_back_once_for_each_incident():
    decisions.awaits_verdict = lambda action: False


@variant("gateway", caught_by="rollback/turns")
def waits_for_a_verdict_that_cannot_come():
    Cases.is_covered = lambda self, incident_id: True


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
    backend.weigh_refusal = lambda deployment, operation, complaint: Refused(complaint, {})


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


@variant("bridge", caught_by="rollback/alert-batches")
def takes_no_data_for_an_alert():
    webhook.is_monitoring_outage = lambda occurrence: False


@variant("gateway", caught_by="rollback/gateway-down", by_faults_alone=True)
def believes_the_last_delivery_to_arrive():
    @wrap(intake, "follow")
    def follow(original, known, occurrence, cleared_at, now):
        return original(known, replace(occurrence, received_at=now), cleared_at, now)
