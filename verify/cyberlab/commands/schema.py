"""`cyberlab schema`."""

import json

import click

from cyberlab.playbook import schema


@click.command("schema")
@click.argument("kind", type=click.Choice(["playbook", "lab", "tasks"]), default="playbook")
def main(kind: str) -> None:
    """Print the JSON Schema of a playbook (the default), a lab file or a file of tasks, for an editor."""
    click.echo(json.dumps(schema.of(kind), indent=2))
