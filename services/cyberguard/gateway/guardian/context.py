"""What the rollback tools share: the policy, the logs, the cluster, and ways to read an incident."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from cyberguard.clock import Clock
from cyberguard.errors import Conflict, NotFound
from cyberguard.gateway import evidence
from cyberguard.gateway.dossier import JudgedAction, gather_trusted
from cyberguard.gateway.policy import Policy, Rule, Signal
from cyberguard.gateway.records import Alert, Evidence, Log, Step, alert_of
from cyberguard.gateway.tools import new_call_id
from cyberguard.gateway.witness import Witness
from cyberguard.kube import Cluster
from cyberguard.protocol import Id, Message

SCENARIO = "lab_rollback"


class IncidentRequest(Message, kw_only=True):
    incident_id: Annotated[Id, Meta(description="The incident that an alert opened.")]


class Incident(NamedTuple):
    """An incident's alert, and what the policy calls healthy for it."""

    alert: Alert
    signal: Signal


@dataclass(frozen=True)
class Context:
    policy: Policy
    log: Log
    witness: Witness
    cluster: Cluster
    clock: Clock

    def incident(self, incident_id: str) -> Incident:
        alert = alert_of(self.log, incident_id)
        if alert is None:
            reason = f"no alert has opened an incident {incident_id}"
            raise NotFound("unknown_incident", reason, next="take an incident_id from the list of incidents")
        rule = self._rule(alert)
        if rule is None:
            reason = f"the policy no longer maps this alert to {alert.target}"
            raise Conflict("policy_changed", reason, next="stop, and tell the administrator")
        return Incident(alert, rule.healthy)

    def is_covered(self, incident_id: str) -> bool:
        alert = alert_of(self.log, incident_id)
        return alert is not None and self._rule(alert) is not None

    async def actions(self, incident_id: str) -> list[JudgedAction]:
        """The incident's rollbacks, oldest first."""
        return (await gather_trusted(self.witness, self.log, incident_id)).remedies

    def record(
        self,
        step: Step,
        incident: Incident,
        run_id: str | None,
        finding: tuple[str, str],
        source: object,
        action_id: str | None = None,
    ) -> Evidence:
        """Store a tool's evidence. `finding` is a reason and its detail."""
        return evidence.save(
            self.log,
            Evidence(
                tool_call_id=new_call_id(),
                tool=step,
                incident_id=incident.alert.incident_id,
                run_id=run_id,
                scenario_id=SCENARIO,
                environment="lab",
                execution="real",
                collected_at=self.clock.now(),
                began_after=self.log.current().length,
                reason=finding[0],
                detail=finding[1],
                action_id=action_id,
                source=msgspec.to_builtins(source),
            ),
        )

    def _rule(self, alert: Alert) -> Rule | None:
        rule = self.policy.rule_for(alert.labels)
        return rule if rule and rule.target == alert.target else None
