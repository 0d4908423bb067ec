"""The playbook that `cyberlab init --compose` writes. It needs no engine, so it knows nothing of the images."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from cyberlab.lab.compose import serving
from cyberlab.lab.compose.project import Project, resolve
from cyberlab.model.errors import BadUsage
from cyberlab.model.stack import Serving
from cyberlab.playbook.labfile import RESERVED

_PLAYBOOK = """\
# The services of the Compose file, and their ports. Their images may open more.
{found}{hint}
- name: A request takes effect exactly once
  lab:
    compose: {files}{left_out}

  # Put in the request that starts the work, such as `method: POST, path: /orders, json: {{id: o-1}}`.
  tasks:
    - &request
      name: The request is answered
      {request}
      register: reply
      expect: {answered}

  # Services may work in the background, so each phase waits until the links are quiet.
  settle: {{quiet: 0.5}}

  # What a client does after a failure.
  recover:
    - <<: *request
      name: The request is sent again
      when: {failed}

  # What must hold whatever happened. `cyberlab explore` needs at least one.
  # invariants:
  #   - name: It took effect once
  #     {reading}
  #     expect: {expected}
"""
_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)\Z)(?:[A-Za-z_/]|\.+/)[\w./-]*", re.ASCII)


def playbook_for(files: Sequence[Path], folder: Path) -> str:
    project = resolve([path.parent.resolve() / path.name for path in _with_override(files)])
    refused = {name: reason for name in project.services if (reason := next(_refusals(project, name), None))}
    found = {name: serving.describe(project, name, {}) for name in project.services if name not in refused}
    if not found:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in refused.items())
        raise BadUsage(f"{files[0]} has no service that the lab can start{reasons}")
    paths = [_quoted(os.path.relpath(path, folder.resolve())) for path in project.files]
    left_out = [f"\n      {_quoted(name)}: null  # {_line(why)}" for name, why in refused.items()]
    width = max(map(len, found))
    return _PLAYBOOK.format(
        found="\n".join(f"#   {name:<{width}}  {_ports(each)}" for name, each in found.items()),
        hint=_port_hint(found),
        files=paths[0] if len(paths) == 1 else f"[{', '.join(paths)}]",
        left_out="".join(["\n    services:  # The lab refuses these, so they are left out.", *left_out])
        * bool(refused),
        **_request(project, found),
        **_invariant(project, found),
    )


def _refusals(project: Project, name: str) -> Iterator[str]:
    if name in RESERVED:
        yield f"that name stands for {RESERVED[name]} on links"
    yield from (f"`{key}`: {reason}" for key, reason in project.refusals(name))


def _with_override(files: Sequence[Path]) -> Iterable[Path]:
    """Compose reads the override file beside its default file unless it is given a list."""
    yield from files
    if len(files) == 1 and files[0].stem in ("compose", "docker-compose"):
        beside = (files[0].with_suffix(f".override{suffix}") for suffix in (".yaml", ".yml"))
        yield from [path for path in beside if path.is_file()][:1]


def _ports(found: Serving) -> str:
    ports = (
        f"{port} ({found.protocols[port]})" if port in found.protocols else str(port) for port in found.ports
    )
    return ", ".join(ports) or ("runs once and exits" if found.is_job else "no port found")


def _port_hint(found: dict[str, Serving]) -> str:
    name = next((name for name, each in found.items() if not (each.ports or each.is_job)), None)
    setting = f"services: {{{_quoted(name or '')}: {{port: 8000}}}}"
    return f"\n# If one with no port is a server, give its port under `lab`, as in `{setting}`." if name else ""


def _request(project: Project, found: dict[str, Serving]) -> dict[str, str]:
    """The likeliest entry point is not a database or broker, publishes a port, and depends on the most."""
    if servers := [name for name, each in found.items() if each.ports and each.ports[0] not in each.protocols]:
        name = max(
            servers, key=lambda name: (bool((each := project.services[name]).ports), len(each.depends_on))
        )
        return {
            "request": f"http: {{service: {_quoted(name)}, method: GET, path: /}}",
            "answered": "{that: response.status and response.status < 500}",
            "failed": "not reply.status or reply.status >= 429",
        }
    name = min(found, key=lambda name: found[name].is_job)
    request = f'command: {{service: {_quoted(name)}, argv: ["true"]}}'
    return {"request": request, "answered": "{rc: 0}", "failed": "reply.rc != 0"}


def _invariant(project: Project, found: dict[str, Serving]) -> dict[str, str]:
    for name, each in found.items():
        if "postgres" in each.protocols.values() or "postgres" in (project.services[name].image or ""):
            reading = f"sql: {{service: {_quoted(name)}, query: SELECT count(*) AS n FROM YOUR_TABLE}}"
            return {"reading": reading, "expected": "{rows: [{n: 1}]}"}
    return {"reading": "http: {service: YOUR_TARGET, path: /YOUR_COUNT}", "expected": "{json: {count: 1}}"}


def _quoted(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else json.dumps(text, ensure_ascii=False)


def _line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
