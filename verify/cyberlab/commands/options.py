"""Options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

from cyberlab.model.spellings import SHORTEST


class _YamlFile(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not os.path.exists(value):  # noqa: PTH110
            from cyberlab.playbook.discovery import similar_file

            self.fail(f"there is no file {value}. {similar_file(str(value))}".strip(), param, ctx)
        return super().convert(value, param, ctx)


FOLDER = click.Path(file_okay=False, path_type=Path)
YAML_FILE = _YamlFile(dir_okay=False, path_type=Path)


def _variables(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for text in given:
        name, equals, value = text.partition("=")
        if text.encode(errors="replace").decode() != text:
            raise click.BadParameter(f"the value of {name[: 40 if equals else 4]!a} is not text in UTF-8")
        if text.lstrip().startswith("{"):
            try:
                variables |= msgspec.json.decode(text)
            except (ValueError, RecursionError) as error:
                raise click.BadParameter(f"a value that starts with {{ is not JSON: {error}") from None
        elif equals and name.isidentifier():
            variables[name] = value
        else:
            raise click.BadParameter(f"{name[:4]!r}... is neither name=value nor a JSON object")
    return variables


def _secrets(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> dict[str, str]:
    for name in names:
        if not name.isidentifier() or (name not in os.environ and name in os.environ.values()):
            raise click.BadParameter("it takes the name of an environment variable, not its value")
        if not (value := os.environ.get(name)):
            shown = name if name.isupper() or name in os.environ else f"{name[:4]}..."  # it may be the value
            raise click.BadParameter(f"the environment variable {shown} is not set, or is empty")
        if len(value) < SHORTEST or value.encode(errors="replace").decode() != value:
            raise click.BadParameter(f"{name} must be {SHORTEST} or more characters of UTF-8 to be masked")
    return {name: os.environ[name] for name in names}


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
    help="Set a variable to text. A JSON object sets several, to values of any type.",
)
secrets = click.option(
    "--secret",
    "secrets",
    multiple=True,
    callback=_secrets,
    metavar="NAME",
    help="Take this environment variable as secrets.NAME, and mask it everywhere.",
)
overlay = click.option(
    "--overlay",
    type=YAML_FILE,
    help="A lab file that overrides each play's lab, for example to put in a service of your own.",
)
tags = click.option(
    "--tags",
    multiple=True,
    callback=lambda _context, _option, given: {t.strip() for each in given for t in each.split(",")} or None,
    metavar="TAG,...",
    help="Run only the plays and tasks with one of these tags, or the tag `always`.",
)


def of_a_run(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed((connection, artifacts, keys, extra_vars, secrets, overlay, tags)):
        command = option(command)
    return command
