"""The parts of the Compose specification that the lab honours, as `compose config` prints them."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field, structs

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


def seconds_in(duration: str) -> float:
    parts = re.findall(r"([\d.]+)([a-zµ]+)", duration)
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


class Port(Struct):
    target: int
    protocol: str = "tcp"


class Mount(Struct):
    type: str
    target: str
    source: str = ""
    read_only: bool = False
    volume: dict[str, Any] = field(default_factory=dict)
    tmpfs: dict[str, int] = field(default_factory=dict)


class Grant(Struct):
    """A service's use of a secret or a config."""

    source: str
    target: str = ""
    uid: int | None = None
    gid: int | None = None
    mode: int | str | None = None


class Content(Struct):
    """A secret or a config."""

    file: str | None = None
    environment: str | None = None
    content: str | None = None


class Healthcheck(Struct):
    test: list[str] = field(default_factory=list)
    disable: bool = False
    interval: str = "30s"
    timeout: str = "30s"
    start_period: str = "0s"
    retries: int = 3

    @property
    def seconds(self) -> float:
        """How long the engine would wait before it called the service unhealthy."""
        return seconds_in(self.start_period) + self.retries * seconds_in(self.interval)


class Dependency(Struct):
    condition: str = "service_started"


class Attachment(Struct):
    aliases: list[str] = field(default_factory=list)


class Limits(Struct):
    memory: int | None = None
    pids: int | None = None


class Resources(Struct):
    limits: Limits = field(default_factory=Limits)


class RestartPolicy(Struct):
    condition: str = "any"


class Deploy(Struct):
    replicas: int | None = None
    resources: Resources = field(default_factory=Resources)
    restart_policy: RestartPolicy | None = None


class Service(Struct):
    image: str | None = None
    build: dict[str, Any] | None = None
    platform: str | None = None
    pull_policy: str | None = None
    entrypoint: list[str] | None = None
    command: list[str] | None = None
    environment: dict[str, str | None] = field(default_factory=dict)
    user: str | None = None
    group_add: list[str] = field(default_factory=list)
    working_dir: str | None = None
    init: bool = False
    stdin_open: bool = False
    stop_signal: str | None = None
    restart: str = "no"
    healthcheck: Healthcheck | None = None
    depends_on: dict[str, Dependency] = field(default_factory=dict)
    scale: int = 1
    deploy: Deploy = field(default_factory=Deploy)

    ports: list[Port] = field(default_factory=list)
    expose: list[str] = field(default_factory=list)
    networks: dict[str, Attachment | None] = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    hostname: str | None = None
    container_name: str | None = None

    volumes: list[Mount] = field(default_factory=list)
    tmpfs: list[str] = field(default_factory=list)
    secrets: list[Grant] = field(default_factory=list)
    configs: list[Grant] = field(default_factory=list)

    cap_add: list[str] = field(default_factory=list)
    cap_drop: list[str] = field(default_factory=list)
    security_opt: list[str] = field(default_factory=list)
    mem_limit: int | None = None
    pids_limit: int | None = None
    shm_size: int | None = None
    ulimits: dict[str, int | dict[str, int]] = field(default_factory=dict)

    @property
    def replicas(self) -> int:
        return self.scale if self.deploy.replicas is None else self.deploy.replicas

    @property
    def restarts(self) -> str:
        """`no`, `on-failure` or `always`."""
        policy = self.deploy.restart_policy
        word = policy.condition if policy else self.restart.partition(":")[0]
        return {"any": "always", "unless-stopped": "always", "none": "no"}.get(word, word)

    def without(self, variables: Iterable[str]) -> "Service":
        return structs.replace(self, environment=self.environment | dict.fromkeys(variables))

    @property
    def env(self) -> dict[str, str]:
        return {name: value for name, value in self.environment.items() if value is not None}
