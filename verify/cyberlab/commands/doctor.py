"""`cyberlab doctor`."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

import click
from docker import APIClient
from docker.errors import APIError

from cyberlab.commands import options
from cyberlab.evidence.keys import Keys
from cyberlab.lab.compose import program
from cyberlab.lab.images import base, builder, downloads, engine, host, targets
from cyberlab.model.errors import CouldNotRun


class Finding(NamedTuple):
    text: str
    remedy: str | None = None
    """None when all is well."""
    essential: bool = False


@click.command("doctor")
@options.keys
def main(keys: Keys) -> None:
    """Say what is missing on this machine, and the command that fixes it.

    The exit code is 3 if -c local or -c docker cannot work. What only some labs need is marked `optional`.
    """
    is_unusable = False
    for finding in (_keys(keys), *_docker(), *_extras()):
        missing = ("missing", "red") if finding.essential else ("optional", "yellow")
        word, colour = missing if finding.remedy else ("ok", "green")
        click.echo(f"{click.style(f'{word:<8}', fg=colour)}  {finding.text}")
        if finding.remedy:
            click.echo(f"{'':<8}  {click.style(finding.remedy, bold=True)}")
            is_unusable |= finding.essential
    sys.exit(CouldNotRun.exit_code if is_unusable else 0)


def _keys(keys: Keys) -> Finding:
    folder = keys.folder.absolute()
    try:
        tempfile.TemporaryFile(dir=next(each for each in (folder, *folder.parents) if each.exists())).close()
    except OSError as error:
        problem = f"keys cannot be kept in {folder}: {error.strerror}"
        return Finding(problem, "export XDG_STATE_HOME=A_FOLDER_OF_YOURS, or pass --keys", essential=True)
    return Finding(f"keys can be kept in {folder}")


def _docker() -> Iterator[Finding]:
    try:
        api = engine.connect()
    except engine.NoEngine as error:
        yield Finding(f"{error.problem}; -c local works without it", error.remedy, essential=True)
        return
    with engine.attempt("describe itself"):
        info = api.info()
        yield Finding(f"Docker engine {info['ServerVersion']} on {engine.machine(api)}")
        if lack := engine.lacking_limits(api):
            yield Finding(*lack, essential=True)
        yield _base(api)
        for target, tag in targets.TAGS.items():
            if builder.find(api, targets.bundled_target(target)):
                yield Finding(f"{tag} is built from this source")
            else:
                yield Finding(f"{tag} will be built by the first run that needs it", f"cyberlab build {target}")
    yield _compose()


def _base(api: APIClient) -> Finding:
    if found := base.present(api):
        return Finding(f"the base image is {found.name}")
    if shutil.which("mmdebstrap"):
        return Finding(f"the base image will be {base.OFFICIAL}, or else made with mmdebstrap")
    try:
        api.inspect_distribution(base.OFFICIAL)  # type: ignore[no-untyped-call]
    except APIError:
        problem = f"{base.OFFICIAL} cannot be pulled, and mmdebstrap is not here to make an equivalent"
        return Finding(problem, base.INSTALL_MMDEBSTRAP, essential=True)
    return Finding(f"the base image will be {base.OFFICIAL}")


def _compose() -> Finding:
    try:
        return Finding(f"Docker Compose {program.find().version}")
    except program.NoCompose as error:
        return Finding(f"{error.problem}; only Compose labs need version 2 or later", program.INSTALL)


def _extras() -> Iterator[Finding]:
    for module, use, remedy in (
        ("rattler", "building the cluster image", downloads.INSTALL_RATTLER),
        ("mcp", "`cyberguard mcp` and the agent playbooks with -c local", host.pip_install("mcp>=2.4,<3")),
    ):
        if find_spec(module):
            yield Finding(f"{module} is installed, for {use}")
        else:
            yield Finding(f"{module} is not installed; it is needed for {use}", remedy)
