"""Simulated scenarios. Each checks only that a simulated action is of the kind that it calls for."""

from typing import Literal

from cyberguard.gateway.records import Verdict
from cyberguard.gateway.verifiers.base import Arguments, Judgement
from cyberguard.protocol import Action, Message


class Contract(Message):
    expected_actions: tuple[str, ...]
    action: str
    result: str | None


class Scenario:
    backend = "simulation"
    execution: Literal["simulated"] = "simulated"

    def __init__(self, *expected_actions: str) -> None:
        self._expected = expected_actions

    def scope(self, arguments: Arguments) -> str:
        return "simulated_response_contract"

    async def observe(self, action: Action, arguments: Arguments) -> Contract:
        return Contract(self._expected, action.proposal.action, action.result)

    def judge(self, action: Action, observed: Contract) -> Judgement:
        if observed.action in observed.expected_actions:
            return Judgement(Verdict.VERIFIED, "contract_met", f"{observed.action} was simulated")
        expected = " or ".join(observed.expected_actions)
        return Judgement(Verdict.FAILED, "contract_not_met", f"the scenario needs {expected}")


SCENARIOS = {
    "simulated_account_takeover": Scenario("disable_account"),
    "simulated_malware": Scenario("isolate_endpoint", "block_ioc"),
    "simulated_workload_compromise": Scenario("quarantine_workload"),
    "simulated_bad_release": Scenario("rollback_deployment"),
}
