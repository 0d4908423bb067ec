"""Rolls a Deployment back to an earlier Pod template.

The API server keeps no receipts, so the one patch carries its own: it tests the UID and generation that were
read at dispatch, and leaves the operation's ID in an annotation, its marker. Any change to the spec or the
annotations raises the generation, so of the patch, its copies and a fence, at most one can ever apply.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from cyberguard import kube
from cyberguard.errors import Conflict
from cyberguard.executor.backends import revisions
from cyberguard.executor.backends.base import Applied, Fenced, Outcome, Plan, Refused, Unknown
from cyberguard.kube import Cluster, Deployment, Guard, Rollback, Target
from cyberguard.protocol import NEVER_APPLIED, Action, Binding, Json, Operation, Proposal, ProposalRequest
from cyberguard.settings import Settings
from cyberguard.web.client import NoAnswer

PREFIX = "cyberguard.lab/"
APPLIED = f"{PREFIX}operation"
FENCED = f"{PREFIX}fenced"
CHANGE_CAUSE = "kubernetes.io/change-cause"


class KubernetesBackend:
    name = "kubernetes"
    can_undo = False

    def __init__(self, settings: Settings) -> None:
        self._cluster = Cluster(settings)

    async def plan(self, request: ProposalRequest, earlier: Iterator[Action]) -> Plan:
        target = Target.parse(request.target)
        deployment = await self._cluster.deployment(target)
        if deployment is None or deployment.metadata.deletion_timestamp:
            return self._no_rollback(request, "no_deployment", f"there is no Deployment {target}")
        if deployment.spec.paused:
            raise Conflict("deployment_paused", f"{target} is paused, so a rollback would roll nothing out")
        history = await self._cluster.replica_sets(target, deployment)
        present = kube.bare_template(deployment.spec.template)
        wanted = revisions.choose(history, present, rolled_away_from(earlier))
        if wanted is None:
            reason = f"{target} has no earlier revision, other than restarts and those already rolled back"
            return self._no_rollback(request, "no_earlier_revision", reason)
        template = kube.bare_template(wanted.spec.template)
        rollback = Rollback(
            cluster=self._cluster.name,
            namespace=target.namespace,
            name=target.name,
            uid=deployment.metadata.uid,
            from_sha256=kube.template_digest(present),
            to_sha256=kube.template_digest(template),
            to_revision=wanted.revision,
            changes=list(revisions.changes(present, template)),
            # Caveats are advice, so rewording them in a later version must not void a proposal.
            caveats=request.binding.request.get("caveats", [])
            if isinstance(request, Proposal)
            else revisions.caveats(present, template),
        )
        guard = Guard(
            uid=deployment.metadata.uid,
            generation=deployment.metadata.generation,
            template=template,
            from_sha256=rollback.from_sha256,
            change_cause=wanted.metadata.annotations.get(CHANGE_CAUSE),
            surviving_pods=wanted.spec.replicas,
        )
        return Plan(self._binding(msgspec.to_builtins(rollback)), msgspec.to_builtins(guard))

    async def apply(self, proposal: Proposal, operation: Operation) -> Outcome:
        guard = msgspec.convert(operation.guard, Guard)
        patch = [
            *preconditions(guard),
            {"op": "replace", "path": "/spec/template", "value": guard.template},
            *restore_change_cause(guard),
            _annotate(APPLIED, operation.operation_id),
            _annotate(f"{PREFIX}incident", proposal.incident_id),
            _annotate(f"{PREFIX}proposal-sha256", proposal.digest()),
        ]
        target = Target.parse(operation.target)
        answer = await self._cluster.patch(target, patch)
        if answer.status == 200:
            return outcome_of_acceptance(answer.json(Deployment), operation)
        # The reply may be to a second copy of a patch that applied.
        return outcome_of_refusal(await self._cluster.deployment(target), operation, kube.error_text(answer))

    async def look_up(self, proposal: Proposal, operation: Operation) -> Outcome:
        return outcome_of(await self._cluster.deployment(Target.parse(operation.target)), operation)

    async def fence(self, proposal: Proposal, operation: Operation) -> Outcome:
        target, guard = Target.parse(operation.target), msgspec.convert(operation.guard, Guard)
        deployment = await self._cluster.deployment(target)
        if _changes_since(guard, deployment) != 0:
            return outcome_of(deployment, operation)
        with suppress(NoAnswer):  # only what is read back counts
            await self._cluster.patch(
                target, [*preconditions(guard), _annotate(FENCED, operation.operation_id)]
            )
        return await self.look_up(proposal, operation)

    def _no_rollback(self, request: ProposalRequest, code: str, reason: str) -> Plan:
        """Refuse a new proposal, and void an existing one by giving it another binding."""
        if not isinstance(request, Proposal):
            raise Conflict(code, reason)
        return Plan(self._binding({"error": code}))

    def _binding(self, request: Json) -> Binding:
        return Binding(self.name, "real", self._cluster.origin, self._cluster.identity, request)


def rolled_away_from(earlier: Iterable[Action]) -> set[str]:
    return {
        action.proposal.binding.request["from_sha256"]
        for action in earlier
        if action.proposal.binding.backend == KubernetesBackend.name and action.status not in NEVER_APPLIED
    }


def preconditions(guard: Guard) -> list[Json]:
    return [
        {"op": "test", "path": "/metadata/uid", "value": guard.uid},
        {"op": "test", "path": "/metadata/generation", "value": guard.generation},
    ]


def restore_change_cause(guard: Guard) -> list[Json]:
    """The controller copies the Deployment's change cause to the revision that it rolls out."""
    write = _annotate(CHANGE_CAUSE, guard.change_cause or "")
    # JSON Patch cannot remove what may be absent, so the annotation is written first.
    return [write] if guard.change_cause else [write, {"op": "remove", "path": write["path"]}]


def outcome_of(deployment: Deployment | None, operation: Operation) -> Outcome:
    """What the Deployment proves about this operation.

    A missing marker proves nothing: an undo erases it, and an admission controller may strip it.
    """
    changes = _changes_since(msgspec.convert(operation.guard, Guard), deployment)
    if deployment is None or changes is None:
        return Unknown("the Deployment was deleted or replaced, and its marker with it; resolve the action")
    if deployment.metadata.annotations.get(APPLIED) == operation.operation_id:
        return Applied(_receipt(deployment, operation, "applied"))
    if deployment.metadata.annotations.get(FENCED) == operation.operation_id:
        return Fenced(_receipt(deployment, operation, "fenced"))
    if changes > 0:
        return Unknown("the Deployment has changed and has no marker of this patch; resolve the action")
    return Unknown("the patch has not applied, but may still be on its way; cancel the action")


def outcome_of_acceptance(reply: Deployment, operation: Operation) -> Outcome:
    """A 200 whose Deployment is one generation past the guard is the patch's own result, marker or not."""
    outcome = outcome_of(reply, operation)
    if isinstance(outcome, Unknown) and _changes_since(msgspec.convert(operation.guard, Guard), reply) == 1:
        return Applied(_receipt(reply, operation, "applied"))
    return outcome


def outcome_of_refusal(deployment: Deployment | None, operation: Operation, error: str) -> Outcome:
    """A refusal is final only if the Deployment's one change since the dispatch was not this patch."""
    outcome, guard = outcome_of(deployment, operation), msgspec.convert(operation.guard, Guard)
    if not isinstance(outcome, Unknown):
        return outcome
    if deployment and _changes_since(guard, deployment) == 1 and _is_anothers_change(deployment, guard):
        receipt = _receipt(deployment, operation, "refused")
        return Refused("the Deployment changed just before the patch", receipt)
    return Unknown(f"the API server replied with {error}; {outcome.reason}")


def _is_anothers_change(deployment: Deployment, guard: Guard) -> bool:
    """Whether the Deployment proves that its last change was not the patch.

    A third template proves nothing by itself, since admission may have rewritten the patch's. But the API
    server notes who set each field before admission runs.
    """
    digest = kube.template_digest(deployment.spec.template)
    if digest == guard.from_sha256:
        return True
    managers = {each.manager for each in deployment.metadata.managed_fields}
    is_untouched = bool(managers) and kube.FIELD_MANAGER not in managers
    return is_untouched and digest != kube.template_digest(guard.template)


def _changes_since(guard: Guard, deployment: Deployment | None) -> int | None:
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
