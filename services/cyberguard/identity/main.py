"""`cyberguard identity`."""

from pathlib import Path

import click

from cyberguard.identity import api
from cyberguard.identity.accounts import Accounts
from cyberguard.protocol import CONTROL_ACCOUNT, TARGET_ACCOUNT
from cyberguard.serving import service
from cyberguard.settings import Settings
from cyberguard.web.routes import Route


@service("identity", port=8101, secrets=("LAB_ADMIN_TOKEN", "LAB_TARGET_TOKEN", "LAB_CONTROL_TOKEN"))
@click.option("--db", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The SQLite file.")
@click.option(
    "--extra-accounts",
    type=click.IntRange(0, 1_000_000),
    default=0,
    metavar="N",
    help="Also keep user-1 to user-N, which have no tokens.",
)
async def main(settings: Settings, db: Path, extra_accounts: int) -> list[Route]:
    """Serve the lab's accounts: the target account, compromised-lab, and the control account, control-lab."""
    admin_token = settings.secret("LAB_ADMIN_TOKEN")
    tokens = {
        TARGET_ACCOUNT: settings.secret("LAB_TARGET_TOKEN"),
        CONTROL_ACCOUNT: settings.secret("LAB_CONTROL_TOKEN"),
    }
    accounts = Accounts(db, [*tokens, *(f"user-{n + 1}" for n in range(extra_accounts))])
    return api.routes(accounts, admin_token, tokens)
