"""How far a Deployment's present Pod template has been rolled out."""

from datetime import datetime
from typing import Literal

from cyberguard import kube
from cyberguard.kube import Cluster, Deployment, Target
from cyberguard.protocol import Message

State = Literal["complete", "terminating", "incomplete", "failed"]
"""`terminating` is complete but for Pods that are shutting down, and may still be serving."""


class Rollout(Message, kw_only=True):
    uid: str
    generation: int
    template_sha256: str
    replicas: int
    progress: State
    pods: list[str]
    """The Pods of the present template."""
    available: int = 0
    progress_deadline_seconds: int = 600


async def read_rollout(
    cluster: Cluster, target: Target, deployment: Deployment, began_at: datetime | None = None
) -> Rollout:
    sets, pods = await cluster.replica_sets(target, deployment), await cluster.pods(target, deployment)
    return rollout_of(deployment, sets, pods, began_at)


def rollout_of(
    deployment: Deployment, sets: list[kube.ReplicaSet], pods: list[kube.Pod], began_at: datetime | None
) -> Rollout:
    """A missed deadline counts only if it is newer than `began_at`, as an earlier rollout's stays listed."""
    digest, spec, status = kube.template_digest(deployment.spec.template), deployment.spec, deployment.status
    is_current = {each.metadata.uid: kube.template_digest(each.spec.template) == digest for each in sets}
    own = [
        (pod, is_current[owner])
        for pod in pods
        if (owner := pod.metadata.controller) in is_current and pod.is_active
    ]
    current = sorted(pod.metadata.name for pod, new in own if new and not pod.metadata.deletion_timestamp)
    report = deployment.progressing
    is_new = began_at and report.last_update_time and report.last_update_time > began_at
    updated = spec.replicas <= status.updated_replicas and status.replicas <= status.updated_replicas

    progress: State = "incomplete"
    if status.observed_generation >= deployment.metadata.generation:
        if report.reason == "ProgressDeadlineExceeded" and is_new:
            progress = "failed"
        elif updated and status.available_replicas >= status.updated_replicas and len(current) == spec.replicas:
            progress = "complete" if len(own) == len(current) else "terminating"
    return Rollout(
        uid=deployment.metadata.uid,
        generation=deployment.metadata.generation,
        template_sha256=digest,
        replicas=spec.replicas,
        progress=progress,
        pods=current,
        available=status.available_replicas,
        progress_deadline_seconds=spec.progress_deadline_seconds,
    )
