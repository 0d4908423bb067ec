"""`cyberguard gateway`."""

from pathlib import Path
from typing import Any

from cyberguard import chain
from cyberguard.clock import Clock
from cyberguard.gateway import api, policy
from cyberguard.gateway.agent import reading
from cyberguard.gateway.agent.concluding import Concluding
from cyberguard.gateway.agent.response import ResponseTools
from cyberguard.gateway.executor_client import ExecutorClient
from cyberguard.gateway.guardian.context import Context
from cyberguard.gateway.guardian.investigation import Investigation
from cyberguard.gateway.guardian.recovery import RecoveryCheck
from cyberguard.gateway.guardian.remediation import Remediation
from cyberguard.gateway.incidents import Incidents
from cyberguard.gateway.intake import Intake
from cyberguard.gateway.prometheus import Prometheus
from cyberguard.gateway.records import open_log
from cyberguard.gateway.tools import AnyTool
from cyberguard.gateway.verification import Verification
from cyberguard.gateway.verifiers import simulation
from cyberguard.gateway.verifiers.base import Verifier
from cyberguard.gateway.verifiers.identity import IdentityVerifier
from cyberguard.gateway.witness import Witness
from cyberguard.kube import Cluster
from cyberguard.serving import service
from cyberguard.settings import BadSetting, Settings
from cyberguard.web.client import Client
from cyberguard.web.origin import Origin
from cyberguard.web.routes import Route

SECRETS = (
    "API_TOKEN",
    "AUDIT_READER_TOKEN",
    "EVIDENCE_HMAC_KEY",
    "LAB_TARGET_TOKEN",
    "LAB_CONTROL_TOKEN",
    "EXECUTOR_TOKEN",
    "BRIDGE_TOKEN",
)


@service("gateway", port=8103, secrets=SECRETS)
async def main(settings: Settings) -> list[Route]:
    """Serve the tools that verify actions, and the incidents and evidence that result."""
    token, reader_token = settings.secret("API_TOKEN"), settings.secret("AUDIT_READER_TOKEN")
    key = chain.Key(settings.secret("EVIDENCE_HMAC_KEY"))
    executor = settings.origin("AUDIT_VERIFY_URL", may_end_in="/audit/verify")
    clock = Clock()
    verifiers: dict[str, Verifier[Any]] = dict(simulation.SCENARIOS)
    if "LAB_URL" in settings:
        verifiers["lab_identity"] = IdentityVerifier(settings, clock)

    log = open_log(Path(settings.get("DATA_DIR", str)), key)
    witness = Witness(Client(executor), reader_token, log, clock)
    incidents = Incidents(witness, log)
    tools = [*reading.tools(incidents), Verification(verifiers, witness, log, clock).tool()]
    if "EXECUTOR_TOKEN" in settings:
        tools += ResponseTools(_executor_client(settings, executor), witness, log).tools()
    intake = []
    if "POLICY" in settings or "PROMETHEUS_URL" in settings:
        rules = _policy(settings)
        intake = [Intake(rules, log, clock).route(settings.secret("BRIDGE_TOKEN"))]
        if "PROMETHEUS_URL" in settings:
            tools += _guardian(settings, Context(rules, log, witness, Cluster(settings), clock), executor)
    tools.append(Concluding(witness, log, clock).tool())
    return [*api.routes(token, tools, incidents, witness), *intake]


def _policy(settings: Settings) -> policy.Policy:
    path = Path(settings.get("POLICY", str))
    try:
        return policy.read(path)
    except (OSError, ValueError) as error:
        raise BadSetting("POLICY", f"names {path}, which cannot be used: {error}") from None


def _executor_client(settings: Settings, executor: Origin) -> ExecutorClient:
    timeout = 5 * settings.backend_timeout  # one execution is up to four calls
    return ExecutorClient(Client(executor, timeout=timeout), settings.secret("EXECUTOR_TOKEN"))


def _guardian(settings: Settings, context: Context, executor: Origin) -> list[AnyTool]:
    prometheus = Prometheus(Client(settings.origin("PROMETHEUS_URL"), timeout=settings.backend_timeout))
    return [
        *Investigation(context, prometheus).tools(),
        *Remediation(context, _executor_client(settings, executor)).tools(),
        *RecoveryCheck(context, prometheus).tools(),
    ]
