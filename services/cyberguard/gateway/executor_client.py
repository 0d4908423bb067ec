"""How a tool asks the executor to propose or execute. It holds no approval secret, so it can do no more."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cyberguard.errors import Conflict, Forbidden, Refusal, Unavailable
from cyberguard.protocol import Action, ErrorReply, ProposalRequest
from cyberguard.web.client import Client, NoAnswer

ESCALATE = "stop, and tell an operator"

Advice = Mapping[str, str]
"""What the tool's caller should do next, by the code of the executor's refusal."""

_KINDS: dict[int, type[Refusal]] = {403: Forbidden, 409: Conflict, 422: Conflict}


@dataclass(frozen=True)
class ExecutorClient:
    client: Client
    token: str = field(repr=False)

    async def propose(self, proposal: ProposalRequest, advice: Advice) -> Action:
        try:
            return await self._ask("/actions/propose", proposal, proposal.idempotency_key, advice)
        except NoAnswer as error:
            reason = f"the executor gave {error}"
            raise Unavailable("executor_unavailable", reason, next="propose again, which is safe") from None

    async def execute(self, action: Action, advice: Advice) -> Action:
        """Ask for an action's execution. `NoAnswer` means that its write may have been sent."""
        path = f"/actions/{action.action_id}/execute"
        return await self._ask(path, {}, action.proposal.idempotency_key, advice)

    async def _ask(self, path: str, body: object, idempotency_key: str, advice: Advice) -> Action:
        answer = await self.client.request("POST", path, token=self.token, json=body)
        if answer.status == 200:
            if (action := answer.json(Action)).proposal.idempotency_key != idempotency_key:
                raise NoAnswer("the answer to another request")
            return action
        refused = answer.json(ErrorReply)
        if refused.error == "backend_unavailable":
            raise Unavailable(refused.error, refused.reason, next="try again later")
        if answer.status >= 500:
            raise NoAnswer(f"a reply with status {answer.status}: {refused.reason}")
        kind = _KINDS.get(answer.status, Unavailable)
        raise kind(refused.error, refused.reason, next=advice.get(refused.error, ESCALATE))
