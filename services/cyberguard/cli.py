"""The `cyberguard` command. A subcommand's module is imported only when it runs."""

from pkgutil import resolve_name

import click

COMMANDS = {
    "identity": ("cyberguard.identity.main:main", "Run the account service."),
    "executor": ("cyberguard.executor.main:main", "Run the service that applies approved actions."),
    "gateway": ("cyberguard.gateway.main:main", "Run the service that verifies actions."),
    "bridge": ("cyberguard.bridge.main:main", "Run the service that receives alerts."),
    "mcp": ("cyberguard.mcp.main:main", "Offer the gateway's tools to an AI agent."),
    "actions": (
        "cyberguard.operator.main:main",
        "List, approve, execute and verify actions, as their operator.",
    ),
    "init-secrets": ("cyberguard.init_secrets:main", "Write a file of fresh secrets."),
}


class _Lazy(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(COMMANDS[cmd_name][0]) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=_Lazy)
@click.version_option(package_name="cyberguard-lab")
def main() -> None:
    """Run the remediation services that the bundled labs test, or act as their operator.

    The test tool is the other command, `cyberlab`.
    """
