"""The gateway's routes."""

from collections.abc import Sequence

from cyberguard.gateway import console
from cyberguard.gateway.incidents import Incidents, PageQuery
from cyberguard.gateway.tools import AnyTool
from cyberguard.gateway.witness import Witness
from cyberguard.web.routes import Call, Reply, Route, alive, bearer


def routes(token: str, tools: Sequence[AnyTool], incidents: Incidents, witness: Witness) -> list[Route]:
    client = [bearer({"client": token})]

    def tool_route(tool: AnyTool) -> Route:
        return Route("POST", f"/tools/{tool.name}", lambda call: tool.run(call.body(tool.request)), client)

    async def list_tools(_: Call) -> object:
        return {"tools": [tool.listing() for tool in tools]}

    async def export(call: Call) -> Reply:
        incident_id, run_id = call.id("incident_id"), call.id("run_id")
        download = {"Content-Disposition": f'attachment; filename="{incident_id}-{run_id}.json"'}
        return Reply(await incidents.export(incident_id, run_id), headers=download)

    async def action(call: Call) -> object:
        return await incidents.action(call.id("incident_id"), call.id("action_id"))

    async def witnessed(_: Call) -> object:
        return witness.position()._asdict()

    return [
        Route("GET", "/health", alive, ()),
        Route("GET", "/tools", list_tools, client),
        *map(tool_route, tools),
        Route("GET", "/incidents", lambda call: incidents.page(call.query(PageQuery)), client),
        Route("GET", "/incidents/{incident_id}", lambda call: incidents.show(call.id("incident_id")), client),
        Route("GET", "/incidents/{incident_id}/actions/{action_id}", action, client),
        Route("GET", "/incidents/{incident_id}/runs/{run_id}", export, client),
        Route("GET", "/audit/witness", witnessed, client),
        *console.routes(),
    ]
