"""`cyberlab init`."""

import os
import shlex
from pathlib import Path

import click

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
def main(folder: Path) -> None:
    """Write a small project: a queued worker, its target, a lab file, a playbook and a CI workflow.

    It passes `cyberlab run`, and has one bug for `cyberlab explore` to find. No file is overwritten.
    """
    taken = [name for name in _FILES if os.path.lexists(folder / name)]
    if in_the_way := [name for name in taken if name != ".gitignore"]:
        raise BadUsage(f"{folder} already has {', '.join(in_the_way)}; nothing was written")
    try:
        for name in (name for name in _FILES if name not in taken):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes((_STARTER / _FILES[name]).read_bytes())
            click.echo(f"wrote {folder / name}")
    except OSError as error:
        raise BadUsage(f"cannot write in {folder}: {error.strerror}") from None
    if taken:
        click.echo("kept your .gitignore; add artifacts/ to it")
    click.echo(
        f"\nNext:\n  cd {shlex.quote(str(folder))}\n"
        "  cyberlab run playbook.yaml       # passes\n"
        "  cyberlab explore playbook.yaml   # finds the worker's bug"
    )
