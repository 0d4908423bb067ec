"""`cyberlab verify`."""

import sys
from pathlib import Path

import click

from cyberlab import checksums
from cyberlab.commands import options
from cyberlab.errors import BadUsage
from cyberlab.evidence.keys import Keys
from cyberlab.evidence.verification import Tampered, verify


@click.command("verify")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@options.keys
@click.option("--checksums-only", is_flag=True, help="Be content with integrity, without a key.")
@click.option("--require-passed", is_flag=True, help="Also fail unless every run's own verdict is passed.")
def main(path: Path, keys: Keys, checksums_only: bool, require_passed: bool) -> None:
    """Check a bundle, or a folder of them, offline."""
    bundles = [path] if (path / checksums.NAME).exists() else sorted(path.glob("LAB-*"))
    if not bundles:
        raise BadUsage(f"there is no bundle in {path}")
    codes = set()
    for bundle in bundles:
        try:
            verified = verify(bundle, None if checksums_only else keys)
        except Tampered as problem:
            click.echo(f"{bundle}: NOT INTACT: {problem}")
            codes.add(1)
            continue
        trust = "intact and authenticated" if verified.authenticated else "intact, not authenticated"
        click.echo(f"{bundle}: {trust}; the run {verified.manifest.verdict}")
        codes.add(0 if verified.authenticated or checksums_only else 3)
        codes.add(verified.manifest.verdict.exit_code if require_passed else 0)
    sys.exit(1 if 1 in codes else max(codes))
