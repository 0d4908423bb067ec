"""Judges a rollback by the Deployment and by Prometheus. Recovery needs all of these, in order:

1. the Deployment is fully rolled out on the approved template, with a replica or more and no older Pod;
2. each of its Pods has enough samples that were scraped after that was first seen, and they pass;
3. the policy's query passes at each of the last of those scrapes;
4. the Deployment, read again, is as it was.

An observation never waits. It carries on from the one before for as long as the Deployment stays the same.
A value that may still include the outage delays the verdict, and never fails it.
"""

from typing import Literal

import msgspec
from msgspec import field

from cyberguard.clock import Clock
from cyberguard.gateway.policy import Signal
from cyberguard.gateway.prometheus import Prometheus, Sample, Series, Unusable
from cyberguard.gateway.records import Log, Verdict, last_rollout_evidence
from cyberguard.gateway.rollouts import Rollout, read_rollout
from cyberguard.gateway.verifiers.base import Arguments, Judgement, inconclusive
from cyberguard.kube import Cluster, Guard, Rollback
from cyberguard.protocol import Action, Message
from cyberguard.web.client import NoAnswer

NO_VERDICT_YET = ("rollout_incomplete", "no_replicas")
"""Reasons that do not yet show whether the restored revision is healthy."""

MAY_PASS_SOON = (
    "rollout_incomplete",
    "deployment_changed",
    "no_series",
    "stale_sample",
    "too_few_samples",
    "not_finite",
    "outage_in_window",
)
"""Inconclusive reasons that may clear by waiting."""

_CONTROLLER_SLACK_SECONDS = 60


class Recovery(Message, kw_only=True):
    """One observation. Its times are in seconds since the epoch."""

    attempt: int
    target: str
    environment_id: str
    signal: Signal
    rollout: Rollout | None = None
    rollout_seen_at: float = 0.0
    """When the rollout was first seen as it is now."""
    failed_at: float = 0.0
    """When samples last failed a verification. Only later ones count."""
    series: list[Series] = field(default_factory=list)
    series_read_at: float = 0.0
    series_window_seconds: float = 0.0
    """For how long after the rollout a Pod's own samples may include the outage."""
    evaluations: list[Sample] = field(default_factory=list)
    query_window_seconds: float = 0.0
    """For how long after the rollout the query may include the outage."""
    rollout_after: Rollout | None = None
    trouble: tuple[str, str] | None = None
    """The reason and detail of what cut the observation short."""

    @property
    def counts_from(self) -> float:
        return max(self.rollout_seen_at, self.failed_at)


class LastObservations:
    """Each rollback's last observation that could read its Deployment. The evidence keeps it over a restart."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._by_target: dict[str, tuple[str, Recovery]] = {}

    def last(self, action: Action) -> Recovery | None:
        action_id, seen = self._by_target.get(action.proposal.target, (None, None))
        if action_id == action.action_id:
            return seen
        stored = last_rollout_evidence(self._log, action.action_id)
        return msgspec.convert(stored.source, Recovery) if stored else None

    def note(self, action: Action, seen: Recovery) -> None:
        self._by_target[action.proposal.target] = action.action_id, seen


class KubernetesVerifier:
    backend = "kubernetes"
    execution: Literal["real"] = "real"

    def __init__(
        self,
        cluster: Cluster,
        prometheus: Prometheus,
        signal: Signal,
        clock: Clock,
        observations: LastObservations,
    ) -> None:
        self._cluster = cluster
        self._prometheus = prometheus
        self._signal = signal
        self._clock = clock
        self._observations = observations

    def scope(self, arguments: Arguments) -> str:
        return "rollout_and_consecutive_samples"

    async def observe(self, action: Action, arguments: Arguments) -> Recovery:
        seen = Recovery(
            attempt=action.attempt,
            target=action.proposal.target,
            environment_id=self._cluster.identity,
            signal=self._signal,
        )
        try:
            seen.rollout = await self._rollout(action)
            seen.series_read_at = self._clock.now().timestamp()
            seen.rollout_seen_at, seen.failed_at = carry_over(self._observations.last(action), seen)
            if not _judge_rollout(seen.rollout, _approved(action)):
                await self._sample(seen, action)
                if _judge_samples(seen).verdict is not Verdict.INCONCLUSIVE:
                    seen.rollout_after = await self._rollout(action)
        except NoAnswer as error:
            seen.trouble = "cluster_unavailable", f"the API server gave {error}"
        except Unusable as error:
            seen.trouble = error.reason, error.detail
        if seen.rollout:
            self._observations.note(action, seen)
        return seen

    def judge(self, action: Action, observed: Recovery) -> Judgement:
        return judge(action, observed)

    async def _sample(self, seen: Recovery, action: Action) -> None:
        assert seen.rollout
        assert action.operation
        signal = self._signal
        if signal.is_recorded or msgspec.convert(action.operation.guard, Guard).surviving_pods:
            seen.series_window_seconds = signal.window
        span = min(seen.series_read_at - seen.counts_from, signal.samples * signal.max_age_seconds)
        found = await self._prometheus.scraped(signal, seen.series_read_at, span + signal.max_age_seconds)
        seen.series = samples_to_judge(found, seen)
        if _judge_pods(seen):
            return
        seen.evaluations = [await self._prometheus.evaluate(signal, at) for at in _scrape_rounds(seen)]
        if failing := _newest_failing(seen.evaluations, signal):
            seen.query_window_seconds = await self._prometheus.outage_window(
                signal, seen.rollout.pods, seen.rollout_seen_at, failing.at
            )

    async def _rollout(self, action: Action) -> Rollout | None:
        target = _approved(action).target
        deployment = await self._cluster.deployment(target)
        if deployment is None or deployment.metadata.deletion_timestamp:
            return None
        return await read_rollout(self._cluster, target, deployment, action.updated_at)


def carry_over(previous: Recovery | None, seen: Recovery) -> tuple[float, float]:
    """The `rollout_seen_at` and `failed_at` of a new observation. Any change to the rollout resets both."""
    now = seen.series_read_at
    if previous is None or previous.rollout != seen.rollout or not 0 < previous.rollout_seen_at <= now:
        return now, 0.0
    has_failed = not previous.trouble and _judge_samples(previous).verdict is Verdict.FAILED
    return previous.rollout_seen_at, previous.series_read_at if has_failed else previous.failed_at


def samples_to_judge(found: list[Series], seen: Recovery) -> list[Series]:
    """The present Pods' new samples that are fresh or among their last few.

    A Pod without new samples keeps its last one, which shows how old that is.
    """
    assert seen.rollout
    pods, fresh_from = set(seen.rollout.pods), seen.series_read_at - seen.signal.max_age_seconds
    own = [each for each in found if each.pod in pods]
    kept = []
    for each in own:
        if new := [sample for sample in each.samples if sample.at > seen.counts_from]:
            count = max(seen.signal.samples, sum(sample.at >= fresh_from for sample in new))
            kept.append(Series(each.pod, new[-count:]))
    silent = pods - {each.pod for each in kept}
    return kept + list({s.pod: Series(s.pod, s.samples[-1:]) for s in own if s.pod in silent}.values())


def judge(action: Action, seen: Recovery) -> Judgement:
    approved = _approved(action)
    if (seen.attempt, seen.target) != (action.attempt, action.proposal.target):
        return inconclusive("other_attempt", "the observation is of another attempt or target")
    if seen.environment_id != action.proposal.binding.environment_id:
        return inconclusive("environment_changed", "the gateway's cluster is not the one that was acted on")
    if seen.trouble:
        return inconclusive(*seen.trouble)
    if unready := _judge_rollout(seen.rollout, approved, seen.series_read_at - seen.rollout_seen_at):
        return unready
    if (judgement := _judge_samples(seen)).verdict is Verdict.INCONCLUSIVE:
        return judgement
    if seen.rollout_after != seen.rollout:
        changed = inconclusive("deployment_changed", "the Deployment changed while its metric was sampled")
        return _judge_rollout(seen.rollout_after, approved) or changed
    return judgement


def _judge_rollout(rollout: Rollout | None, approved: Rollback, unchanged_for: float = 0) -> Judgement | None:
    if rollout is None or rollout.uid != approved.uid:
        return _failed("deployment_gone", "the Deployment that was rolled back has been deleted")
    if rollout.template_sha256 != approved.to_sha256:
        return _failed("template_changed", "the Deployment is no longer on the approved template")
    if rollout.replicas == 0:
        return _failed("no_replicas", "the Deployment is scaled to zero")
    # The controller reports no new missed deadline while the last one stands, nor after a finished rollout.
    is_overdue = unchanged_for > rollout.progress_deadline_seconds + _CONTROLLER_SLACK_SECONDS
    if rollout.progress == "failed" or (rollout.progress == "incomplete" and is_overdue):
        return _failed("rollout_failed", "the rollout has made no progress within the Deployment's deadline")
    if rollout.progress != "complete":
        return inconclusive("rollout_incomplete", "the approved template is not fully rolled out yet")
    return None


def _judge_samples(seen: Recovery) -> Judgement:
    signal = seen.signal
    if unhealthy := _judge_pods(seen):
        return unhealthy
    if sum(each.value is not None for each in seen.evaluations) < signal.samples:
        return inconclusive("too_few_samples", "the query was not evaluated at every scrape")
    if failing := _newest_failing(seen.evaluations, signal):
        return _judge_failure("the query gives", failing, seen.query_window_seconds, seen)
    passed = f"{signal.samples} new samples in a row are {signal.threshold}"
    return Judgement(Verdict.VERIFIED, "recovered", f"{seen.target} is rolled out, and {passed}")


def _judge_pods(seen: Recovery) -> Judgement | None:
    """Why the Pods' samples do not show a recovery, if so. A failure outranks a lack of samples."""
    assert seen.rollout
    by_pod: dict[str, list[Series]] = {pod: [] for pod in seen.rollout.pods}
    for series in seen.series:
        by_pod.get(series.pod, []).append(series)
    judgements = filter(None, (_judge_pod(pod, found, seen) for pod, found in by_pod.items()))
    return min(judgements, key=lambda each: each.verdict is not Verdict.FAILED, default=None)


def _judge_pod(pod: str, found: list[Series], seen: Recovery) -> Judgement | None:
    signal = seen.signal
    if len(found) != 1:
        reason = "several_series" if found else "no_series"
        return inconclusive(reason, f"the Pod {pod} must have one series, and has {len(found)}")
    new = [sample for sample in found[0].samples if sample.at > seen.counts_from]
    last = new[-signal.samples :]
    if failing := _newest_failing(new, signal):
        judgement = _judge_failure(f"the Pod {pod} has", failing, seen.series_window_seconds, seen)
        if judgement.verdict is Verdict.FAILED or failing in last:
            return judgement
    if any(sample.value is None for sample in last):
        return inconclusive("not_finite", f"the Pod {pod} has a sample that is not a finite number")
    if not new or seen.series_read_at - new[-1].at > signal.max_age_seconds:
        return inconclusive("stale_sample", f"the Pod {pod} has no fresh sample from after the rollout")
    if len(new) < signal.samples:
        return inconclusive("too_few_samples", f"the Pod {pod} has {len(new)} of {signal.samples} new samples")
    return None


def _judge_failure(subject: str, sample: Sample, window: float, seen: Recovery) -> Judgement:
    finding = f"{subject} {sample.value}, and healthy is {seen.signal.threshold}"
    if (left := seen.rollout_seen_at + window - sample.at) < 0:
        return _failed("metric_failing", finding)
    return inconclusive("outage_in_window", f"{finding}; it may include the outage for {left:.0f} s more")


def _newest_failing(samples: list[Sample], signal: Signal) -> Sample | None:
    return next((sample for sample in reversed(samples) if signal.fails(sample.value)), None)


def _scrape_rounds(seen: Recovery) -> list[float]:
    """The last few moments by which every Pod had been scraped once more."""
    last = (series.samples[-seen.signal.samples :] for series in seen.series)
    return [max(sample.at for sample in scrapes) for scrapes in zip(*last, strict=True)]


def _approved(action: Action) -> Rollback:
    return msgspec.convert(action.proposal.binding.request, Rollback)


def _failed(reason: str, detail: str) -> Judgement:
    return Judgement(Verdict.FAILED, reason, detail)
