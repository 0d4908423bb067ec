"""Simulated actions, which go through the whole lifecycle and change nothing."""

from collections.abc import Iterator

from cyberguard.executor.backends.base import Applied, Fenced, Outcome, Plan, Unknown
from cyberguard.protocol import Action, Binding, Operation, Proposal, ProposalRequest

ACTIONS = ("block_ioc", "disable_account", "isolate_endpoint", "quarantine_workload", "rollback_deployment")


class SimulationBackend:
    name = "simulation"
    can_undo = True

    async def plan(self, request: ProposalRequest, earlier: Iterator[Action]) -> Plan:
        simulated = {"action": request.action, "target": request.target}
        return Plan(Binding(self.name, "simulated", "none", "simulation", simulated))

    async def apply(self, proposal: Proposal, operation: Operation) -> Outcome:
        return Applied({"operation_id": operation.operation_id, "outcome": "simulated"})

    async def look_up(self, proposal: Proposal, operation: Operation) -> Outcome:
        return Unknown("a simulated action leaves nothing to read; cancel it")

    async def fence(self, proposal: Proposal, operation: Operation) -> Outcome:
        return Fenced({"operation_id": operation.operation_id, "outcome": "fenced"})
