"""Puts the rollback lab's programs where a lab on this machine finds them. It needs no root."""

import platform
import shlex
import sys
from pathlib import Path

from cyberlab.lab.images import downloads, host
from cyberlab.model.errors import CouldNotRun


def install() -> str:
    """Link the programs beside a virtual environment's Python, which is first on every service's `PATH`.

    Returns what to tell the user.
    """
    programs = downloads.host_programs(platform.system(), platform.machine())
    in_virtual_environment = sys.prefix != sys.base_prefix
    folder = Path(sys.executable).parent if in_virtual_environment else host.cache() / "bin"
    link(programs, folder)
    done = f"{', '.join(program.name for program in programs)} are in {folder}"
    return done if in_virtual_environment else f'{done}\nRun: export PATH={shlex.quote(str(folder))}:"$PATH"'


def link(programs: list[Path], folder: Path) -> None:
    """A link from an earlier run is replaced. Any other program of the same name is left as it is."""
    try:
        folder.mkdir(exist_ok=True)
        for program in programs:
            path = folder / program.name
            if path.is_symlink() and (not path.exists() or path.readlink().is_relative_to(host.cache())):
                path.unlink()
            if not path.exists():
                path.symlink_to(program)
    except OSError as error:
        raise CouldNotRun(f"cannot link the programs into {folder}: {error.strerror}") from None
