"""The few Kubernetes calls that a rollback needs, and the digest that names a Pod template."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct, field

from cyberguard import chain, kubeconfig
from cyberguard.errors import Invalid
from cyberguard.protocol import Json, Message
from cyberguard.settings import BadSetting, Settings
from cyberguard.web.client import Answer, Client, NoAnswer

NAMESPACE = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
NAME = r"[a-z0-9](?:[-.a-z0-9]{0,251}[a-z0-9])?"
FIELD_MANAGER = "cyberguard"

T = TypeVar("T")


class Target(NamedTuple):
    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "Target":
        if not (match := re.fullmatch(f"({NAMESPACE})/({NAME})", text)):
            raise Invalid("invalid_target", f"{text!r} is not a Deployment's namespace/name")
        return cls(*match.groups())

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Change(Message):
    path: str
    before: Any
    after: Any


class Rollback(Message, kw_only=True, omit_defaults=True):
    """The rollback that a proposal binds, and that its approver sees."""

    cluster: str
    namespace: str
    name: str
    uid: str
    from_sha256: str
    to_sha256: str
    to_revision: int
    changes: list[Change]
    caveats: list[str] = field(default_factory=list)
    """What the rollback will not fix."""

    @property
    def target(self) -> Target:
        return Target(self.namespace, self.name)


class Guard(Message):
    """What the executor read just before its patch."""

    uid: str
    generation: int
    template: Json
    from_sha256: str | None = None
    """The digest of the template that the patch replaces."""
    change_cause: str | None = None
    """The change cause of the revision that the Deployment goes back to."""
    surviving_pods: int = 0
    """How many Pods of that revision ran through the outage, as they do when a rollout is stuck."""


class _Object(Struct, rename="camel"):
    """A Kubernetes object. The API leaves out fields that are zero or empty."""


class Owner(_Object):
    uid: str
    controller: bool = False


class ManagedFields(_Object):
    manager: str = ""


class Metadata(_Object):
    name: str
    uid: str
    generation: int = 0
    annotations: dict[str, str] = field(default_factory=dict)
    owner_references: list[Owner] = field(default_factory=list)
    managed_fields: list[ManagedFields] = field(default_factory=list)
    deletion_timestamp: datetime | None = None

    @property
    def controller(self) -> str | None:
        return next((owner.uid for owner in self.owner_references if owner.controller), None)


class Selector(_Object):
    match_labels: dict[str, str] = field(default_factory=dict)


class Spec(_Object):
    selector: Selector
    template: Json
    replicas: int = 0
    paused: bool = False
    progress_deadline_seconds: int = 600


class Condition(_Object):
    type: str
    reason: str = ""
    last_update_time: datetime | None = None


class DeploymentStatus(_Object):
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    available_replicas: int = 0
    conditions: list[Condition] = field(default_factory=list)


class Deployment(_Object):
    metadata: Metadata
    spec: Spec
    status: DeploymentStatus

    @property
    def progressing(self) -> Condition:
        """The controller's last report on the rollout."""
        found = (each for each in self.status.conditions if each.type == "Progressing")
        return next(found, Condition("Progressing"))


class ReplicaSet(_Object):
    metadata: Metadata
    spec: Spec

    @property
    def revision(self) -> int:
        text = self.metadata.annotations.get("deployment.kubernetes.io/revision", "")
        return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else 0


class PodStatus(_Object):
    phase: str = "Pending"


class Pod(_Object):
    metadata: Metadata
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def is_active(self) -> bool:
        """An evicted Pod stays listed, but runs nothing."""
        return self.status.phase not in ("Failed", "Succeeded")


class _List(Struct, Generic[T]):
    items: list[T]


class _Status(Struct):
    kind: str
    reason: str = ""
    message: str = ""


def bare_template(template: Json) -> Json:
    """A ReplicaSet's template as its Deployment had it."""
    metadata = template.get("metadata", {})
    labels = {key: value for key, value in metadata.get("labels", {}).items() if key != "pod-template-hash"}
    return template | {"metadata": metadata | {"labels": labels}}


def template_digest(template: Json) -> str:
    return chain.digest(bare_template(template))


class Cluster:
    """A client of one API server. Any call may raise `NoAnswer`."""

    def __init__(self, settings: Settings) -> None:
        path, context = Path(settings.get("KUBECONFIG", str)), settings.get("KUBE_CONTEXT", str)
        try:
            access = kubeconfig.read(path, context)
        except (OSError, ValueError) as error:
            raise BadSetting("KUBECONFIG", f"names {path}, which cannot be used: {error}") from None
        self.name, self.identity, self.origin = access.cluster, access.identity, access.origin
        self._token, self._base_path = access.token, access.base_path
        timeout = settings.backend_timeout
        self._client = Client(access.origin, timeout=timeout, tls=access.tls, server_name=access.server_name)

    async def deployment(self, target: Target) -> Deployment | None:
        answer = await self._request("GET", _path(target))
        if answer.status == 404 and answer.json(_Status).reason == "NotFound":
            return None
        return _read(answer, Deployment)

    async def replica_sets(self, target: Target, deployment: Deployment) -> list[ReplicaSet]:
        """The ReplicaSets that the Deployment controls. Others can have the same labels."""
        path = f"/apis/apps/v1/namespaces/{target.namespace}/replicasets"
        found = _read(await self._request("GET", path, query=_selecting(deployment)), _List[ReplicaSet])
        return [each for each in found.items if each.metadata.controller == deployment.metadata.uid]

    async def pods(self, target: Target, deployment: Deployment) -> list[Pod]:
        path = f"/api/v1/namespaces/{target.namespace}/pods"
        return _read(await self._request("GET", path, query=_selecting(deployment)), _List[Pod]).items

    async def patch(self, target: Target, operations: Sequence[Json]) -> Answer:
        query, kind = {"fieldManager": FIELD_MANAGER}, "application/json-patch+json"
        return await self._request("PATCH", _path(target), query=query, json=operations, content_type=kind)

    async def _request(self, method: str, path: str, **details: Any) -> Answer:
        try:  # a short-lived token is replaced in its file
            token = self._token.read_text("utf-8-sig") if isinstance(self._token, Path) else self._token
        except (OSError, UnicodeError) as error:
            raise NoAnswer(f"no reply, since its token cannot be read: {error}") from None
        if not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise NoAnswer("no reply, since its token is not one word of printable ASCII")
        return await self._client.request(method, self._base_path + path, token=token, **details)


def error_text(answer: Answer) -> str:
    try:
        return f"status {answer.status}: {answer.json(_Status).message[:500]}"
    except NoAnswer:
        return f"status {answer.status}"


def _read(answer: Answer, kind: type[T]) -> T:
    if answer.status != 200:
        raise NoAnswer(f"a reply with {error_text(answer)}")
    return answer.json(kind)


def _path(target: Target) -> str:
    return f"/apis/apps/v1/namespaces/{target.namespace}/deployments/{target.name}"


def _selecting(deployment: Deployment) -> dict[str, str]:
    labels = deployment.spec.selector.match_labels
    return {"labelSelector": ",".join(f"{key}={value}" for key, value in labels.items())}
