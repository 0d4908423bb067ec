"""`cyberlab check`."""

import sys
from pathlib import Path
from typing import Any

import click

from cyberlab.commands import options
from cyberlab.lab.compose.program import NoCompose
from cyberlab.model.errors import BadUsage
from cyberlab.playbook import discovery
from cyberlab.playbook.load import load
from cyberlab.playbook.play import Options
from cyberlab.playbook.source import display_name
from cyberlab.report.wording import count


@click.command("check")
@options.playbooks
@options.extra_vars
@options.secrets
@options.overlay
def main(
    playbooks: tuple[str, ...], extra_vars: dict[str, Any], secrets: dict[str, str], overlay: Path | None
) -> None:
    """Validate playbooks, with their imports and lab files, and start nothing.

    The exit code is 2 for a mistake, and 3 if a Compose lab could not be checked because Compose is missing.
    """
    paths, problems, plays = discovery.find(playbooks), set(), []
    unchecked: dict[Path, NoCompose] = {}
    for path in paths:
        try:
            plays += load(path, Options(extra_vars, secrets, overlay))
        except NoCompose as error:
            unchecked[path] = error
        except BadUsage as error:
            if str(error) not in problems:  # playbooks share imports and labs, and so their mistakes
                click.echo(f"{click.style('error:', fg='red', bold=True)} {error}\n", err=True)
            problems.add(str(error))
    for warning in dict.fromkeys(
        filter(None, (play.lab.compose and play.lab.compose.warning for play in plays))
    ):
        click.echo(f"{click.style('warning:', fg='yellow', bold=True)} {warning}\n", err=True)
    if unchecked:
        names, why = ", ".join(map(display_name, unchecked)), next(iter(unchecked.values()))
        click.echo(f"{click.style('not checked:', fg='yellow', bold=True)} {names}: {why}\n", err=True)
    if problems:
        sys.exit(BadUsage.exit_code)
    if plays:
        click.echo(f"No mistakes in {count(len(plays), 'other play' if unchecked else 'play')}.")
    sys.exit(NoCompose.exit_code if unchecked else 0)
