"""The gateway's tool registry as its client sees it. A refusal always says what to do next."""

from typing import TypeVar

from msgspec import Struct

from cyberguard.protocol import Json
from cyberguard.web.client import Client, NoAnswer
from cyberguard.web.origin import Origin

T = TypeVar("T")

_ESCALATE = "stop, and tell an operator"
_FIX_ARGUMENTS = "correct the arguments to match the tool's input schema, and call it again"
_NEXT = {
    400: _FIX_ARGUMENTS,
    401: "stop, and tell an operator that the gateway does not accept this server's token",
    404: "call incidents_list to see what there is",
    413: _FIX_ARGUMENTS,
    422: _FIX_ARGUMENTS,
    503: "try again later",
}


class Listed(Struct):
    name: str
    path: str
    description: str
    input_schema: Json
    read_only: bool
    destructive: bool
    idempotent: bool


class _Registry(Struct):
    tools: list[Listed]


class Refused(Exception):
    def __init__(self, refusal: Json) -> None:
        super().__init__(f"{refusal.get('reason')}; {refusal['next']}")
        self.refusal = refusal


class UnknownTool(Refused):
    pass


class Gateway:
    def __init__(self, origin: Origin, token: str, timeout: float) -> None:
        self._client = Client(origin, timeout=timeout)
        self._token = token
        self._paths: dict[str, str] = {}

    async def tools(self) -> list[Listed]:
        tools = (await self._ask("GET", "/tools", None, _Registry)).tools
        self._paths = {tool.name: tool.path for tool in tools}
        return tools

    async def call(self, name: str, arguments: Json) -> Json:
        """Send the arguments to the tool unchanged, and only once."""
        if name not in self._paths:
            await self.tools()
        if name not in self._paths:
            advice = f"call one of: {', '.join(self._paths)}"
            raise UnknownTool(
                {"error": "unknown_tool", "reason": "the gateway has no such tool", "next": advice}
            )
        return await self._ask("POST", self._paths[name], arguments, Json)

    async def _ask(self, method: str, path: str, body: Json | None, kind: type[T]) -> T:
        try:
            answer = await self._client.request(method, path, token=self._token, json=body)
            if answer.status == 200:
                return answer.json(kind)
            refusal = answer.json(Json)
        except NoAnswer as error:
            reason = f"the gateway at {self._client.origin} gave {error}"
            advice = "try again later; a call may have had its effect, which incidents_show will tell"
            raise Refused({"error": "gateway_unavailable", "reason": reason, "next": advice}) from None
        raise Refused(refusal | {"next": refusal.get("next") or _NEXT.get(answer.status, _ESCALATE)})
