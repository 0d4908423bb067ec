"""What the supervisor knows of a Compose lab's containers. Only the runner knows their images and mounts."""

from cyberlab.model.types import StrictStruct

HOLDER = "cyberlab-network-of"
"""Names the process that keeps a container's network open. The container's key follows it."""
AUTHORITY = "/cyberlab/lab_ca.pem"
"""Where each container finds the run's certificate authority, if there is one."""
NO_WATCHING = "a Compose lab has no crash points and no power loss, since it cannot watch a container's disk"


class Serving(StrictStruct):
    ports: list[int]
    """Those that are known before it runs, the main one first."""
    protocols: dict[int, str]
    """By port, and under 0 for any other port. Where there is none, a caller's first bytes decide."""
    url: str | None
    """With `ADDRESS` for its host and port, if it has a login."""
    awaited: list[int] | None
    """It is not ready until it listens on one of these, or on any if there are none."""
    healthcheck: list[str] | None
    awaits_idle: bool
    """Whether, for want of a port or a healthcheck, it is ready once its processes are idle."""
    is_job: bool
    """Whether it is ready only once it has exited with 0."""


class Network(StrictStruct):
    """One container's own network, which it shares with the proxy alone."""

    address: str
    resolver: str
    """Where the proxy answers its lookups."""
    stand_ins: dict[str, str]
    """The address at which the proxy stands in for each container that it may call."""
    names: dict[str, list[str]]
    """The addresses for each name that it can look up."""


class Member(StrictStruct):
    """One container. Its key is its service's name, with `@2` and so on for further replicas."""

    service: str
    working_dir: str
    env: dict[str, str]
    serving: Serving
    network: Network
    follows: list[str]
    """The services that must have started before it does, healthy or not."""
    restart: str
    """`no`, `on-failure` or `always`."""
