"""`cyberlab check`."""

import sys
from pathlib import Path
from typing import Any

import click

from cyberlab.commands import options
from cyberlab.model.errors import BadUsage
from cyberlab.playbook import discovery
from cyberlab.playbook.load import load
from cyberlab.playbook.play import Options


@click.command("check")
@options.playbooks
@options.extra_vars
@options.secrets
@options.overlay
def main(
    playbooks: tuple[str, ...], extra_vars: dict[str, Any], secrets: dict[str, str], overlay: Path | None
) -> None:
    """Validate playbooks, with their imports and lab files, and start nothing."""
    paths, problems, plays = discovery.find(playbooks), set(), 0
    for path in paths:
        try:
            plays += len(load(path, Options(extra_vars, secrets, overlay)))
        except BadUsage as error:
            if str(error) not in problems:  # playbooks share imports and labs, and so their mistakes
                click.echo(f"{click.style('error:', fg='red', bold=True)} {error}\n", err=True)
            problems.add(str(error))
    if problems:
        sys.exit(BadUsage.exit_code)
    click.echo(f"No mistakes in {plays} play{'s' * (plays != 1)}.")
