"""`cyberguard init-secrets`."""

import os
import secrets
import sys
import tempfile
from pathlib import Path

import click

from cyberguard.settings import PREFIX, SECRETS


@click.command("init-secrets")
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path), default="secrets.env")
def main(path: Path) -> None:
    """Write a fresh secret for every role to PATH (default: secrets.env), readable by you alone."""
    if sys.platform == "win32":
        raise click.ClickException("Windows cannot give the file mode 0600; run this under WSL")
    try:
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=f".{path.name}.") as draft:
            draft.writelines(f"{PREFIX}{name}={secrets.token_hex(32)}\n" for name in SECRETS)
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)  # atomic, and unlike a rename it never replaces
    except FileExistsError:
        raise click.ClickException(f"{path} already exists, and is left as it is") from None
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror}") from None
    click.echo(f"Wrote {len(SECRETS)} secrets to {path}")
