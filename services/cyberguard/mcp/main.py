"""`cyberguard mcp`."""

import asyncio
import os
from importlib.util import find_spec
from pathlib import Path

import click

from cyberguard.mcp.gateway import Gateway
from cyberguard.settings import Settings

_DEFAULT_URL = "http://127.0.0.1:8103"
_TIMEOUT = 360
"""A minute more than the longest that a tool may be asked to wait."""


@click.command("mcp")
@click.option(
    "--secrets",
    "secrets_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file such as the agent.env of `cyberlab up`; of its secrets, only API_TOKEN is read.",
)
def main(secrets_file: Path | None) -> None:
    """Offer the gateway's tools to an MCP client, on standard input and output.

    It needs CYBERGUARD_GATEWAY_URL and CYBERGUARD_API_TOKEN, and refuses any other role's secret.
    """
    if not find_spec("mcp"):
        raise click.ClickException("this needs the MCP SDK: pip install 'mcp>=2.4,<3'")
    settings = Settings(os.environ, ["API_TOKEN"], secrets_file)
    gateway = Gateway(
        settings.origin("GATEWAY_URL", _DEFAULT_URL),
        settings.secret("API_TOKEN"),
        settings.seconds("TIMEOUT_SECONDS", _TIMEOUT),
    )

    from cyberguard.mcp.server import serve

    asyncio.run(serve(gateway))
