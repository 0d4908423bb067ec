"""`cyberlab init`."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

import click

from cyberlab.commands import options
from cyberlab.model.errors import BadUsage

_STARTER = Path(__file__).resolve().parent.parent / "starter"

# Hidden names would be left out of wheels and images, so these two are stored without their dot.
_FILES = {
    "worker.py": "worker.py",
    "fleet.py": "fleet.py",
    "lab.yaml": "lab.yaml",
    "playbook.yaml": "playbook.yaml",
    ".github/workflows/cyberlab.yml": "github/workflows/cyberlab.yml",
    ".gitignore": "gitignore",
}


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--compose",
    multiple=True,
    type=options.YAML_FILE,
    help="Write only a playbook, for the services of this Compose file. Repeat it for further files.",
)
def main(folder: Path, compose: tuple[Path, ...]) -> None:
    """Write a small project: a queued worker, its target, a lab file, a playbook and a CI workflow.

    It passes `cyberlab run`, and has one bug for `cyberlab explore` to find. No file is overwritten.
    """
    files = {name: (_STARTER / stored).read_bytes() for name, stored in _FILES.items()}
    outcomes = ("passes", "finds the worker's bug")
    if compose:
        from cyberlab.commands.compose_starter import playbook_for

        files = {"playbook.yaml": playbook_for(compose, folder).encode(), ".gitignore": files[".gitignore"]}
        outcomes = ("starts your services", "once the playbook has your request and an invariant")
    _write(folder, files)
    click.echo(
        f"\nNext:\n  cd {shlex.quote(str(folder))}\n"
        f"  cyberlab run playbook.yaml       # {outcomes[0]}\n"
        f"  cyberlab explore playbook.yaml   # {outcomes[1]}"
    )


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    taken = [name for name in files if os.path.lexists(folder / name)]
    if in_the_way := [name for name in taken if name != ".gitignore"]:
        raise BadUsage(f"{folder} already has {', '.join(in_the_way)}; nothing was written")
    try:
        for name in (name for name in files if name not in taken):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(files[name])
            click.echo(f"wrote {folder / name}")
    except OSError as error:
        raise BadUsage(f"cannot write in {folder}: {error.strerror}") from None
    if taken:
        click.echo("kept your .gitignore; add artifacts/ to it")
