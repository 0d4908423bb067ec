"""Probes access as the target and the control account, with their own tokens and a fresh nonce each time."""

import asyncio
import secrets
import time
from datetime import datetime
from typing import Literal

from cyberguard.clock import Clock
from cyberguard.gateway.records import Verdict
from cyberguard.gateway.verifiers.base import Arguments, Judgement, inconclusive
from cyberguard.protocol import CONTROL_ACCOUNT, TARGET_ACCOUNT, Access, Action, Message
from cyberguard.settings import Settings
from cyberguard.web.client import Client, NoAnswer

_ROUNDS_PER_WINDOW = 20
_STATUS_OF = {"allowed": 200, "denied": 403}


class Probe(Message):
    account: str
    nonce: str
    at: datetime
    status: int | None
    answer: Access | None
    error: str | None


class Probes(Message):
    window_seconds: float
    probes: list[Probe]


class IdentityVerifier:
    backend = "identity"
    execution: Literal["real"] = "real"

    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._client = Client(settings.origin("LAB_URL"), timeout=settings.backend_timeout)
        self._tokens = {
            TARGET_ACCOUNT: settings.secret("LAB_TARGET_TOKEN"),
            CONTROL_ACCOUNT: settings.secret("LAB_CONTROL_TOKEN"),
        }
        self._clock = clock

    def scope(self, arguments: Arguments) -> str:
        return "sustained_lab_access" if arguments.window_seconds else "point_in_time_lab_access"

    async def observe(self, action: Action, arguments: Arguments) -> Probes:
        """Probe until a round begins after the window has closed, or one fails."""
        observed = Probes(arguments.window_seconds, [])
        closes = time.monotonic() + arguments.window_seconds
        while True:
            is_last = time.monotonic() >= closes
            observed.probes.extend([await self._probe(account) for account in self._tokens])
            if is_last or self.judge(action, observed).verdict is Verdict.FAILED:
                return observed
            await asyncio.sleep(arguments.window_seconds / _ROUNDS_PER_WINDOW)

    def judge(self, action: Action, observed: Probes) -> Judgement:
        if action.proposal.target != TARGET_ACCOUNT:
            return inconclusive("missing_probe", f"the gateway holds no token for {action.proposal.target}")
        objections = [found for probe in observed.probes if (found := _objection(probe, action))]
        failures = [each for each in objections if each.verdict is Verdict.FAILED]
        verified = Judgement(
            Verdict.VERIFIED, "target_refused", "the target is locked out, and the control account has access"
        )
        return [*failures, *objections, verified][0]

    async def _probe(self, account: str) -> Probe:
        nonce, at, status = secrets.token_hex(16), self._clock.now(), None
        try:
            reply = await self._client.request(
                "GET", "/access", token=self._tokens[account], query={"nonce": nonce}
            )
            status = reply.status
            return Probe(account, nonce, at, status, reply.json(Access), None)
        except NoAnswer as error:
            return Probe(account, nonce, at, status, None, str(error))


def _objection(probe: Probe, action: Action) -> Judgement | None:
    answer = probe.answer
    if probe.status == 401:
        return inconclusive("bad_account_token", f"the identity service does not know {probe.account}'s token")
    if answer is None or probe.status != _STATUS_OF[answer.decision]:
        return inconclusive(
            "missing_probe",
            f"{probe.account}'s probe got {probe.error or 'a status that contradicts its body'}",
        )
    if answer.nonce != probe.nonce:
        return inconclusive("wrong_nonce", f"{probe.account}'s probe got the reply to another probe")
    if answer.environment_id != action.proposal.binding.environment_id:
        return inconclusive("environment_changed", "the identity service is not the one that was acted on")
    if answer.account != probe.account:
        return inconclusive("bad_account_token", f"the token for {probe.account} is {answer.account}'s")
    if probe.account == TARGET_ACCOUNT and answer.decision == "allowed":
        return Judgement(Verdict.FAILED, "target_has_access", "the target has access")
    if probe.account == CONTROL_ACCOUNT and answer.decision == "denied":
        return Judgement(Verdict.FAILED, "control_locked_out", "the control account is locked out")
    return None
