"""Chooses the revision that a Deployment goes back to, and describes that step for its approver. Pure."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from cyberguard import kube
from cyberguard.kube import Change, ReplicaSet
from cyberguard.protocol import Json

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d.*")
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

_CAVEATS = (
    "Only the Pod template goes back. ConfigMaps, Secrets, data and your manifests stay as they are, so "
    "revert the release at its source too, or the next deploy ships it again.",
    "As after kubectl rollout undo, a later kubectl apply can leave behind a field that this rollback "
    "restores, and a server-side apply can meet a conflict with the field manager cyberguard.",
)
_SAME_CONTAINERS = "Only the Pods' labels or annotations change. They will run the same images and settings."


def choose(history: Sequence[ReplicaSet], present: Json, rolled_back: Collection[str]) -> ReplicaSet | None:
    """The newest revision that is another release than the present one and those that were rolled back.

    `rolled_back` holds template digests. Numbers would not do, since a rollback renumbers revisions.
    """
    failed = [each.spec.template for each in history if kube.template_digest(each.spec.template) in rolled_back]
    barred = {_release(template) for template in (present, *failed)}
    allowed = (each for each in history if _release(each.spec.template) not in barred)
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


def caveats(present: Json, wanted: Json) -> list[str]:
    """What a rollback between these two templates will not fix."""
    return [_SAME_CONTAINERS, *_CAVEATS] if present.get("spec") == wanted.get("spec") else list(_CAVEATS)


def _release(template: Json) -> str:
    """A template's digest without the timestamps that kubectl and other tools add to restart its Pods."""
    metadata = template.get("metadata", {})
    annotations = {
        key: value
        for key, value in metadata.get("annotations", {}).items()
        if key != _RESTARTED_AT and not _TIMESTAMP.fullmatch(value)
    }
    return kube.template_digest(template | {"metadata": metadata | {"annotations": annotations}})


def _names(items: list[Any]) -> list[object]:
    return [item.get("name", index) if isinstance(item, dict) else index for index, item in enumerate(items)]
