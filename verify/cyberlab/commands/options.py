"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

FOLDER = click.Path(file_okay=False, path_type=Path)


def _variables(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for text in given:
        name, equals, value = text.partition("=")
        if text.encode(errors="replace").decode() != text:
            raise click.BadParameter(f"{text!a} is not text in UTF-8")
        if text.lstrip().startswith("{"):
            try:
                variables |= msgspec.json.decode(text)
            except (ValueError, RecursionError) as error:
                raise click.BadParameter(f"{text} is not JSON: {error}") from None
        elif equals and name.isidentifier():
            variables[name] = value
        else:
            raise click.BadParameter(f"{text!r} is neither name=value nor a JSON object")
    return variables


def _keys(context: click.Context, option: click.Parameter, folder: Path | None) -> object:
    from cyberlab.evidence.keys import Keys, default_folder

    return Keys(folder or default_folder())


playbooks = click.argument("playbooks", nargs=-1, required=True, metavar="PLAYBOOK...")
connection = click.option(
    "-c",
    "--connection",
    type=click.Choice(["local", "docker"]),
    default="local",
    show_default=True,
    help="Run the lab on this machine, or in the hardened container.",
)
artifacts = click.option(
    "--artifacts", type=FOLDER, default="artifacts", show_default=True, help="Where bundles go."
)
keys = click.option(
    "--keys",
    type=FOLDER,
    callback=_keys,
    help="Where the keys that verify bundles are kept.  [default: your state folder]",
)
extra_vars = click.option(
    "-e",
    "--extra-vars",
    multiple=True,
    callback=_variables,
    metavar="NAME=VALUE",
    help="Set a variable to text, or several to any values with a JSON object.",
)
overlay = click.option(
    "--overlay",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A lab file to lay over each play's lab, as to put in a service of your own.",
)
tags = click.option(
    "--tags",
    multiple=True,
    callback=lambda _context, _option, given: {t.strip() for each in given for t in each.split(",")} or None,
    metavar="TAG,...",
    help="Run only the plays and tasks with one of these tags, or the tag `always`.",
)


def of_a_run(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed((connection, artifacts, keys, extra_vars, overlay, tags)):
        command = option(command)
    return command
