"""Plausible bugs in the gates that an agent meets."""

import cyberguard.gateway.main  # noqa: F401  (imported here, it is forked warm)
from cyberguard.gateway.agent import concluding, response
from cyberguard.gateway.dossier import gather_trusted
from cyberguard.gateway.records import ConclusionStatus
from tests.broken.variant import variant, wrap


@variant("gateway", caught_by="agent/sent-back")
def forgets_at_a_restart_that_it_sent_back():
    received = []

    @wrap(concluding, "status_of")
    def status_of(original, supported, earlier, opened_at):
        received.append(original(supported, earlier if received else [], opened_at))
        return received[-1]


@variant("gateway", caught_by="agent/sent-back")
def believes_an_agent_that_insists():
    @wrap(concluding, "status_of")
    def status_of(original, *arguments):
        return (
            ConclusionStatus.SENT_BACK
            if original(*arguments) is ConclusionStatus.SENT_BACK
            else ConclusionStatus.FINDING
        )


@variant("gateway", caught_by="agent/gates")
def lets_an_agent_answer_an_alert_its_own_way():
    async def actions(self, incident_id):
        return (await gather_trusted(self._witness, self._log, incident_id)).actions

    response.ResponseTools._actions = actions
