"""An agent with no model: it holds one session of the MCP SDK's client, and calls what a playbook tells it to.

Like any MCP host, it starts `cyberguard mcp` and talks to it on that process's standard input and output.
"""

import asyncio
import os
import sys

from cyberguard.protocol import Json
from cyberguard.web.handler import application
from cyberguard.web.routes import Call, Route, alive, bearer

try:
    from mcp import Client, MCPError, StdioServerParameters
except ModuleNotFoundError:
    sys.exit("the scripted agent needs the MCP SDK: pip install 'mcp>=2.4,<3', or run with -c docker")


async def main() -> None:
    settings = {name: value for name, value in os.environ.items() if name.startswith("CYBERGUARD_")}
    adapter = StdioServerParameters(command=sys.executable, args=["-m", "cyberguard", "mcp"], env=settings)
    async with Client(adapter, cache=None) as client:

        async def list_tools(_: Call) -> object:
            return {tool.name: tool.model_dump(mode="json") for tool in (await client.list_tools()).tools}

        async def call_tool(call: Call) -> object:
            try:
                result = await client.call_tool(call.id("name"), call.body(Json))
            except MCPError as error:
                return {"refused": True, "protocol_error": error.code, **error.data}
            return {"refused": result.is_error, **result.structured_content}

        script = [bearer({"playbook": os.environ["SCRIPT_TOKEN"]})]
        routes = [
            Route("GET", "/health", alive, ()),
            Route("GET", "/tools", list_tools, script),
            Route("POST", "/tools/{name}", call_tool, script),
        ]
        application(routes).listen(int(os.environ["PORT"]), "127.0.0.1")
        await asyncio.Event().wait()
