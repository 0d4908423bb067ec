"""`cyberlab list`."""

import click

from cyberlab.playbook import discovery, document
from cyberlab.playbook.labfile import bundled_labs


@click.command("list")
@click.argument("prefix", default="")
def main(prefix: str) -> None:
    """List the bundled playbooks, or those whose names start with PREFIX, and what each play proves."""
    playbooks = {name: path for name, path in discovery.bundled_playbooks().items() if name.startswith(prefix)}
    if not playbooks:
        raise click.UsageError(f"no bundled playbook starts with {prefix}")
    for name, path in playbooks.items():
        click.secho(name, bold=True)
        for play in document.read(path).value:
            click.echo(f"  {play.value['name'].text}")
    if not prefix:
        click.echo(f"\nLabs: {', '.join(bundled_labs())}")
