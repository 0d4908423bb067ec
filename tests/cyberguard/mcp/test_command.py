"""`cyberguard mcp` as an MCP host starts it."""

import asyncio
import json
import subprocess
import sys

import pytest

from tests.cyberguard.services import SECRET
from tests.support import BIN

TOKEN = {"CYBERGUARD_API_TOKEN": SECRET["API_TOKEN"]}
BAD_SETTINGS = {
    "no token": ({}, "CYBERGUARD_API_TOKEN is not set"),
    "the approval secret": (TOKEN | {"CYBERGUARD_APPROVAL_SECRET": "x"}, "a secret of another role"),
    "the executor's token": (TOKEN | {"CYBERGUARD_EXECUTOR_TOKEN": "x"}, "a secret of another role"),
    "no URL": (TOKEN | {"CYBERGUARD_GATEWAY_URL": "8103"}, "CYBERGUARD_GATEWAY_URL is refused"),
}


@pytest.mark.parametrize(("env", "words"), BAD_SETTINGS.values(), ids=BAD_SETTINGS)
def test_it_refuses_to_start(env, words):
    done = subprocess.run([BIN / "cyberguard", "mcp"], env=env, input="", capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_without_the_sdk_it_says_how_to_install_it():
    code = "import sys; sys.modules['mcp'] = None; from cyberguard.cli import main; main(['mcp'])"
    done = subprocess.run([sys.executable, "-c", code], env=TOKEN, input="", capture_output=True, text=True)

    assert done.returncode == 1
    assert "pip install 'mcp>=2.4,<3'" in done.stderr


@pytest.mark.slow
def test_a_client_of_the_older_handshake_outlasts_the_gateway_and_gets_its_word(services, tmp_path):
    from mcp import Client, MCPError, StdioServerParameters

    handed_out = tmp_path / "agent.env"
    handed_out.write_text(
        f"CYBERGUARD_GATEWAY_URL={services.url['gateway']}\nCYBERGUARD_API_TOKEN={SECRET['API_TOKEN']}\n"
    )
    server = StdioServerParameters(command=str(BIN / "cyberguard"), args=["mcp", "--secrets", str(handed_out)])

    async def session():
        async with Client(server, mode="legacy") as client:
            with pytest.raises(MCPError, match=r"the gateway at .* gave no reply.*try again later"):
                await client.list_tools()
            services.start("executor", "gateway", EXECUTION_MODE="simulation")
            with pytest.raises(MCPError, match="call one of: incidents_list") as unknown:
                await client.call_tool("approve", {})
            assert unknown.value.code == -32602
            return (await client.list_tools()).tools, await client.call_tool(
                "incidents_show", {"incident_id": 1}
            )

    tools, refusal = asyncio.run(session())

    names = ["incidents_list", "incidents_show", "recovery_metrics", "guardian_conclude"]
    assert [tool.name for tool in tools] == names, "without EXECUTOR_TOKEN, nothing proposes or executes"
    assert [tool.annotations.read_only_hint for tool in tools] == [True, True, False, False]
    assert [tool.annotations.idempotent_hint for tool in tools] == [True, True, False, False]
    assert [tool.annotations.destructive_hint for tool in tools] == [False] * 4
    schemas = {tool.name: tool.input_schema for tool in tools}
    assert not any(mark in json.dumps(schemas) for mark in ("$ref", "(?!"))
    assert "resolved" in schemas["guardian_conclude"]["properties"]["outcome"]["enum"]
    assert "action_id" in schemas["recovery_metrics"]["properties"]["arguments"]["properties"]
    assert refusal.is_error
    assert json.loads(refusal.content[0].text) == refusal.structured_content
    assert refusal.structured_content == {
        "error": "invalid_body",
        "reason": "Expected `str`, got `int` - at `$.incident_id`",
        "next": "correct the arguments to match the tool's input schema, and call it again",
    }
