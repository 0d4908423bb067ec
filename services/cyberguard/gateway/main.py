"""`cyberguard gateway`."""

from pathlib import Path
from typing import Any

from cyberguard import chain
from cyberguard.clock import Clock
from cyberguard.gateway import api
from cyberguard.gateway.incidents import Incidents
from cyberguard.gateway.records import open_log
from cyberguard.gateway.verification import Verification
from cyberguard.gateway.verifiers import simulation
from cyberguard.gateway.verifiers.base import Verifier
from cyberguard.gateway.verifiers.identity import IdentityVerifier
from cyberguard.gateway.witness import Witness
from cyberguard.settings import Settings
from cyberguard.web.client import Client
from cyberguard.web.routes import Route
from cyberguard.web.server import service

SECRETS = (
    "API_TOKEN",
    "AUDIT_READER_TOKEN",
    "EVIDENCE_HMAC_KEY",
    "LAB_TARGET_TOKEN",
    "LAB_CONTROL_TOKEN",
    "EXECUTOR_TOKEN",
)


@service("gateway", port=8103, secrets=SECRETS)
async def main(settings: Settings) -> list[Route]:
    """Serve the tools that verify actions, and the incidents and evidence that result."""
    token, reader_token = settings.secret("API_TOKEN"), settings.secret("AUDIT_READER_TOKEN")
    key = chain.Key(settings.secret("EVIDENCE_HMAC_KEY"))
    executor = Client(settings.origin("AUDIT_VERIFY_URL", may_end_in="/audit/verify"))
    clock = Clock()
    verifiers: dict[str, Verifier[Any]] = dict(simulation.FIXTURES)
    if "LAB_URL" in settings:
        verifiers["lab_identity"] = IdentityVerifier(settings, clock)

    log = open_log(Path(settings.get("DATA_DIR", str)), key)
    witness = Witness(executor, reader_token, log, clock)
    tools = [Verification(verifiers, witness, log, clock).tool()]
    return api.routes(token, tools, Incidents(witness, log), witness)
