"""Finds out whether an alert is true: a snapshot from Prometheus, then an inspection of what was stored."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta, field

from cyberguard.errors import Conflict, Unavailable
from cyberguard.gateway.guardian.context import Context, Incident, IncidentRequest
from cyberguard.gateway.policy import Signal
from cyberguard.gateway.prometheus import Prometheus, Sample, Series, Unusable
from cyberguard.gateway.records import Evidence, Finding, Step, last_snapshot_evidence
from cyberguard.gateway.rollouts import read_rollout
from cyberguard.gateway.tools import AnyTool, Effect, Tool
from cyberguard.kube import Deployment, Target, template_digest
from cyberguard.protocol import Id, Message
from cyberguard.web.client import NoAnswer

FRESH_SECONDS = 300
"""How long a snapshot can support a proposal."""


class QueryRequest(IncidentRequest, kw_only=True):
    run_id: Annotated[
        Id | None,
        Meta(description="The run that this and the later steps belong to; by default the incident's ID."),
    ] = None


class MetricSnapshot(Message, kw_only=True):
    target: str
    template_sha256: str | None
    """The Deployment's Pod template when the snapshot was taken."""
    signal: Signal
    taken_at: datetime
    pods: list[Series] = field(default_factory=list)
    """Each Pod's newest sample."""
    result: Sample | None = None
    """The policy's query, evaluated at the newest scrape."""
    trouble: tuple[str, str] | None = None
    """The reason and detail of why the snapshot shows neither a breach nor health."""


class MetricReport(Message, kw_only=True):
    tool_call_id: str
    finding: str
    detail: str
    value: float | None
    threshold: str
    snapshot: MetricSnapshot
    next: str


def inspect(snapshot: MetricSnapshot) -> tuple[str, str]:
    """The snapshot's finding and its detail. Missing or outdated data is neither a breach nor health."""
    if snapshot.trouble:
        return snapshot.trouble
    assert snapshot.result
    finding = Finding.NO_BREACH if snapshot.signal.passes(snapshot.result.value) else Finding.BREACH
    return finding, f"the query gives {snapshot.result.value}, and healthy is {snapshot.signal.threshold}"


class Investigation:
    def __init__(self, context: Context, prometheus: Prometheus) -> None:
        self._context = context
        self._prometheus = prometheus

    def tools(self) -> list[AnyTool]:
        return [
            Tool(
                Step.QUERY,
                "Start here. Runs the administrator's Prometheus query for an incident's Deployment and "
                "stores the answer as evidence. The alert itself is not evidence. It changes nothing in the "
                "cluster.",
                QueryRequest,
                self.query,
                Effect.RECORDS,
            ),
            Tool(
                Step.INSPECT,
                "Compares the incident's newest stored query with the administrator's threshold. The finding "
                "is `breach`, `no_breach`, or the reason why the data proves neither. Only `breach` allows a "
                "proposal.",
                IncidentRequest,
                self.inspect,
                Effect.RECORDS,
            ),
        ]

    async def query(self, request: QueryRequest) -> MetricReport:
        incident = self._context.incident(request.incident_id)
        try:
            snapshot = await self._take_snapshot(incident)
        except NoAnswer as error:
            reason = f"the API server gave {error}"
            raise Unavailable("cluster_unavailable", reason, next="try again later") from None
        finding = snapshot.trouble or (Finding.COLLECTED, "Prometheus answered the policy's query")
        kept = self._context.record(
            Step.QUERY, incident, request.run_id or request.incident_id, finding, snapshot
        )
        return _report(kept, snapshot)

    async def inspect(self, request: IncidentRequest) -> MetricReport:
        incident = self._context.incident(request.incident_id)
        last, snapshot = fresh_snapshot(self._context, incident)
        if last.tool != Step.INSPECT:
            last = self._context.record(Step.INSPECT, incident, last.run_id, inspect(snapshot), snapshot)
        return _report(last, snapshot)

    async def _take_snapshot(self, incident: Incident) -> MetricSnapshot:
        deployment = await self._context.cluster.deployment(Target.parse(incident.alert.target))
        snapshot = MetricSnapshot(
            target=incident.alert.target,
            template_sha256=template_digest(deployment.spec.template) if deployment else None,
            signal=incident.signal,
            taken_at=self._context.clock.now(),
        )
        try:
            await self._read_metrics(snapshot)
            if deployment and await self._blames_replaced_pods(snapshot, deployment):
                detail = "the query fails, but no Pod of this revision does: it may include an earlier outage"
                snapshot.trouble = "outage_in_window", detail
        except Unusable as error:
            snapshot.trouble = error.reason, error.detail
        return snapshot

    async def _blames_replaced_pods(self, snapshot: MetricSnapshot, deployment: Deployment) -> bool:
        """Whether a failing query may reflect only Pods that a rollout is replacing, or has just replaced."""
        signal, result, report = snapshot.signal, snapshot.result, deployment.progressing
        if result is None or signal.passes(result.value) or not report.last_update_time:
            return False
        rollout = await read_rollout(self._context.cluster, Target.parse(snapshot.target), deployment)
        newest = [each.samples[-1].value for each in snapshot.pods if each.pod in rollout.pods]
        if not rollout.pods or any(map(signal.fails, newest)):
            return False
        if rollout.progress == "incomplete":
            older_pod_fails = any(signal.fails(each.samples[-1].value) for each in snapshot.pods)
            return older_pod_fails and any(map(signal.passes, newest))
        ended_at = report.last_update_time.timestamp()
        if rollout.progress == "terminating" or result.at <= ended_at:
            return True
        # Old Pods are still scraped for their grace period after the controller has reported the end.
        grace = deployment.spec.template.get("spec", {}).get("terminationGracePeriodSeconds", 0)
        window = await self._prometheus.outage_window(signal, rollout.pods, ended_at, result.at)
        return window > 0 and result.at <= ended_at + grace + window

    async def _read_metrics(self, snapshot: MetricSnapshot) -> None:
        signal, now = snapshot.signal, snapshot.taken_at.timestamp()
        found = await self._prometheus.scraped(signal, now, signal.max_age_seconds)
        snapshot.pods = [Series(each.pod, each.samples[-1:]) for each in found]
        if not found:  # the query might still give a value, as `or vector(0)` does
            raise Unusable("no_series", f"nothing was scraped in the last {signal.max_age_seconds:g} s")
        newest = max(each.samples[-1].at for each in found)
        if now - newest > signal.max_age_seconds:
            raise Unusable("stale_sample", f"the newest sample is {now - newest:.0f} s old")
        snapshot.result = await self._prometheus.evaluate(signal, newest)


def fresh_snapshot(context: Context, incident: Incident) -> tuple[Evidence, MetricSnapshot]:
    """The incident's newest query or inspection, if it can still be acted on."""
    last = last_snapshot_evidence(context.log, incident.alert)
    if last is None:
        raise Conflict("query_required", "Prometheus has not been queried for this alert", next=Step.QUERY.call)
    snapshot = msgspec.convert(last.source, MetricSnapshot)
    age = (context.clock.now() - snapshot.taken_at).total_seconds()
    if not 0 <= age <= FRESH_SECONDS or snapshot.signal != incident.signal:
        reason = f"the last query is over {FRESH_SECONDS} s old, or was made under another policy"
        raise Conflict("stale_evidence", reason, next=Step.QUERY.call)
    return last, snapshot


_NEXT: dict[str, str] = {
    Finding.COLLECTED: Step.INSPECT.call,
    Finding.BREACH: Step.PROPOSE.call,
    Finding.NO_BREACH: "stop: there is nothing to roll back",
}


def _report(kept: Evidence, snapshot: MetricSnapshot) -> MetricReport:
    assert kept.reason
    assert kept.detail
    return MetricReport(
        tool_call_id=kept.tool_call_id,
        finding=kept.reason,
        detail=kept.detail,
        value=snapshot.result.value if snapshot.result else None,
        threshold=snapshot.signal.threshold,
        snapshot=snapshot,
        next=_NEXT.get(kept.reason, f"{Step.QUERY.call} again later; this proves nothing either way"),
    )
