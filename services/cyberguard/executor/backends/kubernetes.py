"""Rolls a Deployment back to an earlier Pod template.

The API server keeps no receipts, so the one patch carries its own: it tests the UID and generation that were
read at dispatch, and leaves the operation's ID in an annotation. Any change to the spec or the annotations
moves the generation, so of the patch, its copies and a fence, at most one can ever apply.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from cyberguard import kube
from cyberguard.errors import Conflict
from cyberguard.executor.backends.base import Applied, Fenced, Outcome, Plan, Refused, Unknown
from cyberguard.kube import Change, Cluster, Deployment, ReplicaSet, Rollback, Target
from cyberguard.protocol import Action, Binding, Json, Message, Operation, Proposal, ProposalRequest, Status
from cyberguard.settings import Settings
from cyberguard.web.client import NoAnswer

PREFIX = "cyberguard.lab/"
APPLIED = f"{PREFIX}operation"
FENCED = f"{PREFIX}fenced"

_NEVER_APPLIED = (Status.EXECUTION_REJECTED, Status.CANCELLED)


class Guard(Message):
    uid: str
    generation: int
    template: Json


class KubernetesBackend:
    name = "kubernetes"
    can_undo = False

    def __init__(self, settings: Settings) -> None:
        self._cluster = Cluster(settings)

    async def plan(self, request: ProposalRequest, earlier: Iterator[Action]) -> Plan:
        target = Target.parse(request.target)
        deployment = await self._cluster.deployment(target)
        if deployment is None or deployment.metadata.deletion_timestamp:
            return self._nothing(request, "no_deployment", f"there is no Deployment {target}")
        if deployment.spec.paused:
            raise Conflict("deployment_paused", f"{target} is paused, so a rollback would roll nothing out")
        history = await self._cluster.replica_sets(target, deployment)
        present = kube.template_digest(deployment.spec.template)
        wanted = choose(history, {present, *rolled_away_from(earlier)})
        if wanted is None:
            reason = f"{target} has no earlier revision, other than those that were already rolled back"
            return self._nothing(request, "no_earlier_revision", reason)
        template = kube.bare_template(wanted.spec.template)
        rollback = Rollback(
            cluster=self._cluster.name,
            namespace=target.namespace,
            name=target.name,
            uid=deployment.metadata.uid,
            from_sha256=present,
            to_sha256=kube.template_digest(template),
            to_revision=wanted.revision,
            changes=list(changes(kube.bare_template(deployment.spec.template), template)),
        )
        guard = Guard(deployment.metadata.uid, deployment.metadata.generation, template)
        return Plan(self._binding(msgspec.to_builtins(rollback)), msgspec.to_builtins(guard))

    async def apply(self, proposal: Proposal, operation: Operation) -> Outcome:
        guard = msgspec.convert(operation.guard, Guard)
        patch = [
            *preconditions(guard),
            {"op": "replace", "path": "/spec/template", "value": guard.template},
            _annotate(APPLIED, operation.operation_id),
            _annotate(f"{PREFIX}incident", proposal.incident_id),
            _annotate(f"{PREFIX}proposal-sha256", proposal.digest()),
        ]
        target = Target.parse(operation.target)
        answer = await self._cluster.patch(target, patch)
        if answer.status == 200 and isinstance(found := weigh(answer.json(Deployment), operation), Applied):
            return found
        # The reply may be to a second copy of a patch that applied.
        return weigh_refusal(await self._cluster.deployment(target), operation, kube.complaint(answer))

    async def look_up(self, proposal: Proposal, operation: Operation) -> Outcome:
        return weigh(await self._cluster.deployment(Target.parse(operation.target)), operation)

    async def fence(self, proposal: Proposal, operation: Operation) -> Outcome:
        target, guard = Target.parse(operation.target), msgspec.convert(operation.guard, Guard)
        deployment = await self._cluster.deployment(target)
        if _moves_since(guard, deployment) != 0:
            return weigh(deployment, operation)
        with suppress(NoAnswer):  # only what is read back counts
            await self._cluster.patch(
                target, [*preconditions(guard), _annotate(FENCED, operation.operation_id)]
            )
        return await self.look_up(proposal, operation)

    def _nothing(self, request: ProposalRequest, code: str, reason: str) -> Plan:
        """No proposal can be made, and one that was made is void, since its binding is not this one."""
        if not isinstance(request, Proposal):
            raise Conflict(code, reason)
        return Plan(self._binding({"error": code}))

    def _binding(self, request: Json) -> Binding:
        return Binding(self.name, "real", self._cluster.origin, self._cluster.identity, request)


def rolled_away_from(earlier: Iterable[Action]) -> set[str]:
    return {
        action.proposal.binding.request["from_sha256"]
        for action in earlier
        if action.proposal.binding.backend == KubernetesBackend.name and action.status not in _NEVER_APPLIED
    }


def choose(history: Iterable[ReplicaSet], barred: set[str]) -> ReplicaSet | None:
    """By digest, since a rollback renumbers revisions: the one before the present may be the bad one."""
    allowed = (each for each in history if kube.template_digest(each.spec.template) not in barred)
    return max(allowed, key=lambda each: each.revision, default=None)


def changes(before: Any, after: Any, path: str = "") -> Iterator[Change]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            yield from changes(before.get(key), after.get(key), f"{path}.{key}" if path else key)
    elif isinstance(before, list) and isinstance(after, list) and _names(before) == _names(after):
        for name, one, other in zip(_names(before), before, after, strict=True):
            yield from changes(one, other, f"{path}[{name}]")
    elif before != after:
        yield Change(path, before, after)


def preconditions(guard: Guard) -> list[Json]:
    return [
        {"op": "test", "path": "/metadata/uid", "value": guard.uid},
        {"op": "test", "path": "/metadata/generation", "value": guard.generation},
    ]


def weigh(deployment: Deployment | None, operation: Operation) -> Outcome:
    """What the Deployment proves about this operation. A missing marker proves nothing: an undo erases it."""
    moves = _moves_since(msgspec.convert(operation.guard, Guard), deployment)
    if deployment is None or moves is None:
        return Unknown("the Deployment was deleted or replaced, and its marker with it; resolve the action")
    if deployment.metadata.annotations.get(APPLIED) == operation.operation_id:
        return Applied(_receipt(deployment, operation, "applied"))
    if deployment.metadata.annotations.get(FENCED) == operation.operation_id:
        return Fenced(_receipt(deployment, operation, "fenced"))
    if moves > 0:
        return Unknown("the Deployment has changed and bears no marker of this patch; resolve the action")
    return Unknown("the patch has not applied, but may still be on its way; cancel the action")


def weigh_refusal(deployment: Deployment | None, operation: Operation, complaint: str) -> Outcome:
    outcome = weigh(deployment, operation)
    if not isinstance(outcome, Unknown):
        return outcome
    if deployment and _moves_since(msgspec.convert(operation.guard, Guard), deployment) == 1:
        # Its one change since the dispatch left no marker, so that was not this patch, which now cannot apply.
        return Refused(
            "the Deployment changed just before the patch", _receipt(deployment, operation, "refused")
        )
    return Unknown(f"the API server replied with {complaint}; {outcome.reason}")


def _moves_since(guard: Guard, deployment: Deployment | None) -> int | None:
    if deployment is None or deployment.metadata.uid != guard.uid:
        return None
    return deployment.metadata.generation - guard.generation


def _receipt(deployment: Deployment, operation: Operation, outcome: str) -> Json:
    return {
        "operation_id": operation.operation_id,
        "outcome": outcome,
        "uid": deployment.metadata.uid,
        "generation": deployment.metadata.generation,
        "template_sha256": kube.template_digest(deployment.spec.template),
    }


def _annotate(key: str, value: str) -> Json:
    return {"op": "add", "path": f"/metadata/annotations/{key.replace('/', '~1')}", "value": value}


def _names(items: list[Any]) -> list[object]:
    return [item.get("name", index) if isinstance(item, dict) else index for index, item in enumerate(items)]
