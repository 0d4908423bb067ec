"""Recovery after a rollback takes both signals, in this order:

1. the Deployment is fully rolled out on the approved template, with a replica or more and no older Pod;
2. every one of its Pods has enough samples that were scraped after that was seen, and all of them pass;
3. the policy's query passes at each of the last of those scrapes;
4. the Deployment, read again, is as it was.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Literal

import msgspec
from msgspec import field

from cyberguard import kube
from cyberguard.clock import Clock
from cyberguard.gateway.policy import Signal
from cyberguard.gateway.prometheus import Prometheus, Sample, Series, Unusable
from cyberguard.gateway.records import Verdict
from cyberguard.gateway.verifiers.base import Arguments, Judgement, inconclusive
from cyberguard.kube import Cluster, Deployment, Rollback
from cyberguard.protocol import Action, Message
from cyberguard.web.client import NoAnswer

NO_VERDICT_YET = ("rollout_incomplete", "no_replicas")
"""Failures that say nothing yet of the revision that was rolled back to."""

_MORE_MAY_COME = ("no_series", "stale_sample", "too_few_samples")


class Rollout(Message, kw_only=True):
    uid: str
    generation: int
    template_sha256: str
    replicas: int
    progress: Literal["complete", "incomplete", "failed"]
    pods: list[str]


class Recovery(Message, kw_only=True):
    attempt: int
    target: str
    environment_id: str
    signal: Signal
    rollout: Rollout | None = None
    rollout_seen_at: float = 0.0
    series: list[Series] = field(default_factory=list)
    series_read_at: float = 0.0
    evaluations: list[Sample] = field(default_factory=list)
    rollout_after: Rollout | None = None
    trouble: tuple[str, str] | None = None
    """The reason and detail of what cut the observation short."""


class KubernetesVerifier:
    backend = "kubernetes"
    execution: Literal["real"] = "real"

    def __init__(self, cluster: Cluster, prometheus: Prometheus, signal: Signal, clock: Clock) -> None:
        self._cluster = cluster
        self._prometheus = prometheus
        self._signal = signal
        self._clock = clock

    def scope(self, arguments: Arguments) -> str:
        return "rollout_and_consecutive_samples"

    async def observe(self, action: Action, arguments: Arguments) -> Recovery:
        """Wait up to the window for the rollout and the samples."""
        seen = Recovery(
            attempt=action.attempt,
            target=action.proposal.target,
            environment_id=self._cluster.identity,
            signal=self._signal,
        )
        try:
            await self._watch(seen, _approved(action), time.monotonic() + arguments.window_seconds)
        except NoAnswer as error:
            seen.trouble = "cluster_unavailable", f"the API server gave {error}"
        except Unusable as error:
            seen.trouble = error.reason, error.detail
        return seen

    def judge(self, action: Action, observed: Recovery) -> Judgement:
        return judge(action, observed)

    async def _watch(self, seen: Recovery, approved: Rollback, deadline: float) -> None:
        async for _ in _polls(deadline):
            seen.rollout = await self._rollout(approved)
            if (
                not (unhealthy := _judge_rollout(seen.rollout, approved))
                or unhealthy.reason != "rollout_incomplete"
            ):
                break
        if unhealthy:
            return
        seen.rollout_seen_at = self._now()
        async for _ in _polls(deadline):
            seen.series_read_at = now = self._now()
            span = now - seen.rollout_seen_at + self._signal.max_age_seconds
            seen.series = _relevant(await self._prometheus.scraped(self._signal, now, span), seen)
            if not (doubt := _judge_pods(seen)) or doubt.reason not in _MORE_MAY_COME:
                break
        if not doubt:
            seen.evaluations = [await self._prometheus.evaluate(self._signal, at) for at in _rounds(seen)]
        seen.rollout_after = await self._rollout(approved)

    async def _rollout(self, approved: Rollback) -> Rollout | None:
        deployment = await self._cluster.deployment(approved.target)
        if deployment is None or deployment.metadata.deletion_timestamp:
            return None
        sets = await self._cluster.replica_sets(approved.target, deployment)
        return rollout_of(deployment, sets, await self._cluster.pods(approved.target, deployment))

    def _now(self) -> float:
        return self._clock.now().timestamp()


def rollout_of(deployment: Deployment, sets: list[kube.ReplicaSet], pods: list[kube.Pod]) -> Rollout:
    digest, spec, status = kube.template_digest(deployment.spec.template), deployment.spec, deployment.status
    is_current = {each.metadata.uid: kube.template_digest(each.spec.template) == digest for each in sets}
    own = [
        (pod, is_current[owner])
        for pod in pods
        if (owner := pod.metadata.controller) in is_current and pod.lives
    ]
    current = sorted(pod.metadata.name for pod, new in own if new and not pod.metadata.deletion_timestamp)
    observed = status.observed_generation >= deployment.metadata.generation
    stuck = observed and any(each.reason == "ProgressDeadlineExceeded" for each in status.conditions)
    counted = spec.replicas <= status.updated_replicas and status.replicas <= status.updated_replicas
    available = status.available_replicas >= status.updated_replicas
    # The counters leave out an old Pod that is still terminating, and still serving.
    alone = len(current) == len(own) == spec.replicas
    return Rollout(
        uid=deployment.metadata.uid,
        generation=deployment.metadata.generation,
        template_sha256=digest,
        replicas=spec.replicas,
        progress="failed"
        if stuck
        else "complete"
        if observed and counted and available and alone
        else "incomplete",
        pods=current,
    )


def judge(action: Action, seen: Recovery) -> Judgement:
    approved = _approved(action)
    if (seen.attempt, seen.target) != (action.attempt, action.proposal.target):
        return inconclusive("other_attempt", "the observation is of another attempt or target")
    if seen.environment_id != action.proposal.binding.environment_id:
        return inconclusive("environment_changed", "the gateway's cluster is not the one that was acted on")
    if seen.trouble:
        return inconclusive(*seen.trouble)
    if unhealthy := _judge_rollout(seen.rollout, approved) or _judge_rollout(seen.rollout_after, approved):
        return unhealthy
    if seen.rollout_after != seen.rollout:
        return inconclusive("deployment_changed", "the Deployment changed while its metric was sampled")
    if doubt := _judge_pods(seen):
        return doubt
    if len(seen.evaluations) < seen.signal.samples:
        return inconclusive("too_few_samples", "the query was not evaluated at every scrape")
    for sample in seen.evaluations:
        if not seen.signal.passes(sample.value):
            return _failed(
                "metric_failing", f"the query gives {sample.value}, and must be {seen.signal.threshold}"
            )
    passed = f"{seen.signal.samples} new samples in a row are {seen.signal.threshold}"
    return Judgement(Verdict.VERIFIED, "recovered", f"{seen.target} is rolled out, and {passed}")


def _judge_rollout(rollout: Rollout | None, approved: Rollback) -> Judgement | None:
    if rollout is None or rollout.uid != approved.uid:
        return _failed("deployment_gone", "the Deployment that was rolled back has been deleted")
    if rollout.template_sha256 != approved.to_sha256:
        return _failed("template_changed", "the Deployment is no longer on the approved template")
    if rollout.replicas == 0:
        return _failed("no_replicas", "the Deployment is scaled to zero")
    if rollout.progress != "complete":
        return _failed(f"rollout_{rollout.progress}", "the approved template is not fully rolled out")
    return None


def _judge_pods(seen: Recovery) -> Judgement | None:
    assert seen.rollout
    by_pod: dict[str, list[Series]] = {pod: [] for pod in seen.rollout.pods}
    for series in seen.series:
        by_pod.get(series.pod, []).append(series)
    doubts = [doubt for pod, found in by_pod.items() if (doubt := _judge_pod(pod, found, seen))]
    return min(doubts, key=lambda doubt: doubt.verdict is not Verdict.FAILED, default=None)


def _judge_pod(pod: str, found: list[Series], seen: Recovery) -> Judgement | None:
    signal = seen.signal
    if len(found) != 1:
        reason = "several_series" if found else "no_series"
        return inconclusive(reason, f"the Pod {pod} must have one series, and has {len(found)}")
    new = [sample for sample in found[0].samples if sample.at > seen.rollout_seen_at]
    for sample in new:
        if sample.value is not None and not signal.passes(sample.value):
            return _failed(
                "metric_failing", f"the Pod {pod} has {sample.value}, and must have {signal.threshold}"
            )
    if any(sample.value is None for sample in new):
        return inconclusive("not_finite", f"the Pod {pod} has a sample that is not a finite number")
    if not new or seen.series_read_at - new[-1].at > signal.max_age_seconds:
        return inconclusive("stale_sample", f"the Pod {pod} has no fresh sample from after the rollout")
    if len(new) < signal.samples:
        return inconclusive("too_few_samples", f"the Pod {pod} has {len(new)} of {signal.samples} new samples")
    return None


def _relevant(found: list[Series], seen: Recovery) -> list[Series]:
    """The present Pods' new samples; or for one that has none, its last, which shows how old it is."""
    assert seen.rollout
    pods = set(seen.rollout.pods)
    return [
        Series(each.pod, [s for s in each.samples if s.at > seen.rollout_seen_at] or each.samples[-1:])
        for each in found
        if each.pod in pods
    ]


def _rounds(seen: Recovery) -> list[float]:
    """The last few moments by which every Pod had been scraped once more."""
    last = (series.samples[-seen.signal.samples :] for series in seen.series)
    return [max(sample.at for sample in scrapes) for scrapes in zip(*last, strict=True)]


async def _polls(deadline: float) -> AsyncIterator[None]:
    """At once, then less and less often, and last at the deadline."""
    pause = 0.1
    yield
    while (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        pause = min(pause * 1.3, 2)
        yield


def _approved(action: Action) -> Rollback:
    return msgspec.convert(action.proposal.binding.request, Rollback)


def _failed(reason: str, detail: str) -> Judgement:
    return Judgement(Verdict.FAILED, reason, detail)
