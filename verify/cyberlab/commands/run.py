"""`cyberlab run`."""

import sys
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import click

from cyberlab.commands import options
from cyberlab.errors import BadUsage
from cyberlab.evidence.invocation import Invocation
from cyberlab.evidence.keys import Keys
from cyberlab.interruption import run_until_interrupted
from cyberlab.lab.connections.pool import Pool
from cyberlab.playbook import discovery
from cyberlab.playbook.batch import Batch
from cyberlab.playbook.load import Play, load
from cyberlab.playbook.task import Group, Task
from cyberlab.playbook.tasks import selects
from cyberlab.report.terminal import Terminal
from cyberlab.verdict import Verdict, worst


@click.command("run")
@options.playbooks
@options.connection
@options.artifacts
@options.keys
@options.extra_vars
@options.overlay
@options.tags
@click.option("--jobs", type=click.IntRange(1, 256), default=1, show_default=True, help="Plays to run at once.")
@click.option("-q", "--quiet", is_flag=True, help="Show only verdicts and what went wrong.")
def main(
    playbooks: tuple[str, ...],
    connection: str,
    artifacts: Path,
    keys: Keys,
    extra_vars: dict[str, Any],
    overlay: Path | None,
    tags: set[str] | None,
    jobs: int,
    quiet: bool,
) -> None:
    """Run each play on a fresh lab, and leave a bundle of evidence for it.

    A PLAYBOOK is a file, a folder, or a bundled name such as identity/lifecycle.
    """
    started = time.monotonic()
    plays = [play for path in discovery.find(playbooks) for play in load(path, extra_vars, overlay)]
    if tags and not (plays := [play for play in plays if _is_tagged(play, tags)]):
        raise BadUsage(f"no play or task has the tag {' or '.join(sorted(tags))}")
    terminal = Terminal(one_at_a_time=jobs == 1 or len(plays) == 1, quiet=quiet)
    with Invocation("run", artifacts, keys) as invocation:
        batch = Batch(Pool(connection), invocation, terminal, extra_vars, tags)
        run_until_interrupted(batch.run(plays, jobs), batch.pool)
        verdicts = [manifest.verdict for manifest in batch.manifests]
        invocation.verdict = worst(verdicts + [Verdict.INCONCLUSIVE] * (len(plays) - len(verdicts)))
    if len(plays) > 1:
        terminal.summary(verdicts, len(plays), time.monotonic() - started)
    sys.exit(invocation.verdict.exit_code)


def _is_tagged(play: Play, tags: Collection[str]) -> bool:
    def any_in(tasks: Iterable[Task]) -> bool:
        return any(
            selects(tags, task.keywords.tags, always=False)
            or (isinstance(task.body, Group) and any_in([*task.body.tasks, *task.body.always]))
            for task in tasks
        )

    entry = play.entry
    return selects(tags, entry.tags) or any_in(
        [*entry.pre_tasks, *entry.tasks, *entry.recover, *entry.invariants]
    )
