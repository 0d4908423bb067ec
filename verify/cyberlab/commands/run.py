"""`cyberlab run`."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cyberlab.commands import options
from cyberlab.lab.connections.launch import launch
from cyberlab.model.errors import BadUsage

if TYPE_CHECKING:
    from cyberlab.evidence.keys import Keys


@click.command("run")
@options.playbooks
@options.of_a_run
@click.option("--jobs", type=click.IntRange(1, 256), default=1, show_default=True, help="Plays to run at once.")
@click.option("-q", "--quiet", is_flag=True, help="Show only verdicts and what went wrong.")
def main(
    playbooks: tuple[str, ...],
    connection: str,
    artifacts: Path,
    keys: "Keys",
    extra_vars: dict[str, Any],
    secrets: dict[str, str],
    overlay: Path | None,
    tags: set[str] | None,
    jobs: int,
    quiet: bool,
) -> None:
    """Run each play on a fresh lab, and leave a bundle of evidence for it.

    A PLAYBOOK is a file, a folder, or a bundled name such as identity/lifecycle.
    """
    started = time.monotonic()
    launched = launch() if connection == "local" else None  # it starts up while the imports below load

    from cyberlab.commands.batch import Batch
    from cyberlab.evidence.invocation import Invocation
    from cyberlab.lab.connections.pool import Pool
    from cyberlab.model.verdict import Verdict, worst
    from cyberlab.playbook import discovery
    from cyberlab.playbook.load import load
    from cyberlab.playbook.play import Options
    from cyberlab.report.terminal import Terminal
    from cyberlab.system.interruption import run_until_interrupted

    given = Options(extra_vars, secrets, overlay, tags)
    plays = [play for path in discovery.find(playbooks) for play in load(path, given)]
    if tags and not (plays := [play for play in plays if play.has_tag(tags)]):
        raise BadUsage(f"no play or task has the tag {' or '.join(sorted(tags))}")
    terminal = Terminal(one_at_a_time=jobs == 1 or len(plays) == 1, quiet=quiet)
    with Invocation("run", artifacts, keys) as invocation:
        batch = Batch(Pool(connection, launched), invocation, terminal)
        run_until_interrupted(batch.run(plays, jobs), batch.pool.close)
        verdicts = batch.verdicts
        invocation.verdict = worst(verdicts + [Verdict.INCONCLUSIVE] * (len(plays) - len(verdicts)))
    if len(plays) > 1:
        terminal.summary(batch.reports, len(plays), time.monotonic() - started)
    sys.exit(invocation.verdict.exit_code)
