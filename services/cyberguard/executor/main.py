"""`cyberguard executor`."""

from collections.abc import Callable
from datetime import timedelta
from enum import StrEnum
from pathlib import Path

import click

from cyberguard import chain
from cyberguard.clock import Clock
from cyberguard.executor.api import Api
from cyberguard.executor.audit import Audit
from cyberguard.executor.backends import simulation
from cyberguard.executor.backends.base import Backend
from cyberguard.executor.backends.identity import IdentityBackend
from cyberguard.executor.backends.kubernetes import KubernetesBackend
from cyberguard.executor.ledger import Ledger
from cyberguard.executor.policy import Allowed, Policy, parse_allowlist
from cyberguard.executor.service import Executor
from cyberguard.protocol import TARGET_ACCOUNT
from cyberguard.serving import service
from cyberguard.settings import BadSetting, Settings
from cyberguard.store import LogInvalid
from cyberguard.web.routes import Route

SECRETS = ("EXECUTOR_TOKEN", "APPROVAL_SECRET", "AUDIT_HMAC_KEY", "AUDIT_READER_TOKEN", "LAB_ADMIN_TOKEN")

BACKENDS: dict[str, Callable[[Settings], Backend]] = {
    "disable_account": IdentityBackend,
    "rollback_deployment": KubernetesBackend,
}
"""The real backends, by action. One is set up, from the settings, if the allowlist names its action."""


class Mode(StrEnum):
    SIMULATION = "simulation"
    LAB = "lab"


@service("executor", port=8102, secrets=SECRETS)
async def main(settings: Settings) -> list[Route]:
    """Serve proposals and approvals, and apply each approved action at most once."""
    credentials = [
        settings.secret(name) for name in ("EXECUTOR_TOKEN", "AUDIT_READER_TOKEN", "APPROVAL_SECRET")
    ]
    key = chain.Key(settings.secret("AUDIT_HMAC_KEY"))
    lifetime = timedelta(seconds=settings.seconds("APPROVAL_TTL_SECONDS", 900))
    policy = _policy(settings)
    ledger, clock = Ledger(Path(settings.get("DATA_DIR", str)), key), Clock()
    executor = Executor(ledger, policy, clock, lifetime)
    try:
        executor.recover()
    except LogInvalid as invalid:
        click.echo(f"{invalid}; every action is refused until it is restored", err=True)
    return Api(executor, Audit(ledger, clock), ledger).routes(*credentials)


def _policy(settings: Settings) -> Policy:
    if settings.get("EXECUTION_MODE", Mode, Mode.SIMULATION) is Mode.SIMULATION:
        simulated = dict.fromkeys(simulation.ACTIONS, simulation.SimulationBackend())
        return Policy(simulated, [Allowed(action, "*") for action in simulated], needs_run=False)
    try:
        allowlist = parse_allowlist(settings.get("ALLOWLIST", str, f"disable_account:{TARGET_ACCOUNT}"))
    except ValueError as error:
        raise BadSetting("ALLOWLIST", str(error)) from None
    actions = {allowed.action for allowed in allowlist}
    if unknown := actions - BACKENDS.keys():
        raise BadSetting("ALLOWLIST", f"names {min(unknown)}, but lab mode knows only {', '.join(BACKENDS)}")
    backends = {action: BACKENDS[action](settings) for action in actions}
    return Policy(backends, allowlist, needs_run=True)
