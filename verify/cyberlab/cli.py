"""The `cyberlab` command. A subcommand's module is imported only when it runs."""

import atexit
import gc
from importlib import import_module

import click

from cyberlab.model.errors import Stop

COMMANDS = {
    "run": "Run playbooks, each play on a fresh lab, and leave evidence.",
    "explore": "Try every fault at every exchange of a play.",
    "verify": "Check evidence offline.",
    "check": "Validate playbooks without running them.",
    "list": "List the bundled playbooks.",
    "schema": "Print a JSON Schema for your editor.",
    "init": "Start a project of your own.",
    "up": "Hold a lab open, to try it by hand.",
    "build": "Build the hardened images.",
    "doctor": "Say what this machine lacks, and how to fix that.",
    "keygen": "Make a signing key and its public half.",
    "proof": "Prove a commit fit for release, and write the report.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"cyberlab.commands.{cmd_name}").main if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        # Loading makes many objects and no garbage, and at exit there is nothing that a collection could save.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except Stop as stop:
            click.echo(f"{click.style('error:', fg='red', bold=True)} {stop}", err=True)
            ctx.exit(stop.exit_code)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            ctx.exit(3)


@click.group(cls=_Commands, epilog="Exit codes: 0 passed, 1 failed, 2 bad usage or playbook, 3 inconclusive.")
@click.version_option(package_name="cyberguard-lab")
def main() -> None:
    """Test whether services act twice, or lose work, when replies are lost and processes die."""
