"""What a service serves, and when it is ready, as far as the Compose files and its image say."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from cyberlab.lab.compose import spec
from cyberlab.lab.compose.project import Project, Settings
from cyberlab.model.stack import Serving

USUAL_PORTS = {5432: "postgres", 6379: "redis", 5672: "amqp", 3306: "tcp", 27017: "tcp"}
"""The ports of databases and brokers."""

ImageConfig = Mapping[str, Any]

_NAMES_A_HOST = re.compile(r"(?i)(host(name)?|server|addr(ess)?)s?$")
_ANY_ADDRESS = re.compile(r"(?:\b0\.0\.0\.0|\[::\]):(\d{2,4}|[1-5]\d{4})\b")
_LOWEST_PORT = 80  # so that `redis:7` is no address


def describe(project: Project, name: str, image: ImageConfig) -> Serving:
    service, settings = project.services[name], project.settings.get(name, Settings())
    mentions = [*_mentions(project, name)]
    named, declared = [port for port in mentions if port], [*_declared(service)]
    exposed = sorted(_tcp_ports(image.get("ExposedPorts") or ()), key=lambda p: (p not in USUAL_PORTS, p))
    ports = [*dict.fromkeys([*filter(None, [settings.port]), *declared, *named, *exposed])]
    protocols = {port: USUAL_PORTS[port] for port in ports if port in USUAL_PORTS}
    if settings.protocol:
        protocols[ports[0] if ports else 0] = settings.protocol

    # A worker often shares its image with a server, and never listens on the port that the image exposes.
    runs_as_built = service.command is None and service.entrypoint is None
    is_server = settings.port or settings.is_addressed or declared or (ports and (mentions or runs_as_built))
    is_job = settings.ready == "exited" or any(
        (need := other.depends_on.get(name)) and need.condition == "service_completed_successfully"
        for other in project.services.values()
    )
    is_awaited = not (is_job or settings.ready)
    awaited = [settings.port] if settings.port else [*named, *(p for p in ports if p in USUAL_PORTS)] or ports
    healthcheck = _healthcheck(service, image) if is_awaited else None
    return Serving(
        ports=ports,
        protocols=protocols,
        url=_login(project, service) if ports and protocols.get(ports[0]) == "postgres" else None,
        awaited=[*dict.fromkeys(awaited)] if is_server and is_awaited else None,
        healthcheck=healthcheck,
        awaits_idle=is_awaited and not (is_server or healthcheck),
        is_job=is_job,
    )


def names_of(project: Project, callee: str, caller: str) -> list[str]:
    """Return the names by which one service finds another. It has none unless they share a network."""
    service, calling = project.services[callee], project.services[caller]
    shared = [each for network, each in service.networks.items() if network in calling.networks]
    if not shared and callee != caller:
        return []
    links = (link.partition(":") for link in calling.links)
    names = [
        callee,
        service.container_name,
        service.hostname,
        *(alias for attachment in shared if attachment for alias in attachment.aliases),
        *(alias for linked, _, alias in links if linked == callee),
    ]
    return [*dict.fromkeys(name.lower() for name in names if name)]


def _declared(service: spec.Service) -> Iterator[int]:
    yield from (port.target for port in service.ports if port.protocol == "tcp")
    yield from _tcp_ports(service.expose)
    yield from map(int, _ANY_ADDRESS.findall(" ".join(service.command or ())))


def _tcp_ports(written: Iterable[str]) -> Iterator[int]:
    """A range stands for its first port. The others get their links once the service listens on them."""
    return (int(found[1]) for each in written if (found := re.fullmatch(r"(\d+)(-\d+)?(/tcp)?", each)))


def _mentions(project: Project, callee: str) -> Iterator[int | None]:
    """Yield the port of each address of the callee in another service's settings, or `None` if it has none."""
    for caller, service in project.services.items():
        if caller == callee or not (names := names_of(project, callee, caller)):
            continue
        host = "|".join(map(re.escape, names))
        address = re.compile(rf"(?<![\w.-])(?:{host}):(\d{{2,5}})(?![\w.@-])|(?://|@)(?:{host})(?![\w.:@-])")
        for text in (*service.env.values(), *(service.command or ()), *(service.entrypoint or ())):
            ports = (int(port or 0) for port in address.findall(text))
            yield from (port or None for port in ports if not port or _LOWEST_PORT <= port < 1 << 16)
        yield from (None for key, value in service.env.items() if value in names and _NAMES_A_HOST.search(key))


def _healthcheck(service: spec.Service, image: ImageConfig) -> list[str] | None:
    own = service.healthcheck or spec.Healthcheck()
    kind, *words = own.test or (image.get("Healthcheck") or {}).get("Test") or ["NONE"]
    if own.disable or kind == "NONE":
        return None
    return [*(image.get("Shell") or ("/bin/sh", "-c")), *words] if kind == "CMD-SHELL" else words


def _login(project: Project, service: spec.Service) -> str:
    """Read the variables by which PostgreSQL's official image is set up."""

    def setting(name: str) -> str:
        value = service.env.get(name) or project.text_at(service, service.env.get(f"{name}_FILE", ""))
        return quote(value.rstrip("\n"), safe="")

    user, password = setting("POSTGRES_USER") or "postgres", setting("POSTGRES_PASSWORD")
    return f"postgresql://{user}{f':{password}' * bool(password)}@ADDRESS/{setting('POSTGRES_DB') or user}"
