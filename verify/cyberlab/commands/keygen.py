"""`cyberlab keygen`."""

import click

from cyberlab.commands import options
from cyberlab.evidence import dsse
from cyberlab.evidence.keys import VARIABLE, Keys


@click.command("keygen")
@options.keys
def main(keys: Keys) -> None:
    """Make a signing key and its public half. A key that is already there is kept."""
    existed = keys.private_path.exists()
    key_id = dsse.key_id(keys.own_key().public_key())
    click.echo(f"{'Kept the existing' if existed else 'Made the'} Ed25519 key {key_id}.\n")
    click.echo(f"  {keys.private_path}\n    signs bundles. Keep it secret; in CI, pass it in {VARIABLE}.")
    click.echo(f"  {keys.public_path}\n    checks them: cyberlab verify PATH --public-key signing-key.pub")
