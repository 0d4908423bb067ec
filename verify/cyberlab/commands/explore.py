"""`cyberlab explore`."""

import re
import sys
import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from cyberlab.commands import options
from cyberlab.commands.batch import Batch
from cyberlab.evidence.invocation import Invocation
from cyberlab.evidence.keys import Keys
from cyberlab.explore.labs import Labs
from cyberlab.explore.merging import merge_all
from cyberlab.explore.replays import Replays
from cyberlab.explore.schedules import VARIANTS, Scope, Shard
from cyberlab.explore.search import Limits, Search
from cyberlab.explore.summary import Summary, write
from cyberlab.lab.connections.pool import Pool
from cyberlab.model.errors import BadUsage, suggestion
from cyberlab.model.selection import unmatched
from cyberlab.model.verdict import Verdict, worst
from cyberlab.playbook import discovery
from cyberlab.playbook.load import load
from cyberlab.playbook.play import Options, Play
from cyberlab.report import grid_page
from cyberlab.report.progress import Muted, Progress
from cyberlab.report.terminal import Terminal
from cyberlab.system import machine
from cyberlab.system.interruption import run_until_interrupted

_MOST_WAITING, _MOST_WAITING_CONTAINERS = 62, 14
_SLOW_START = 2
_UNITS = {"h": 3600, "m": 60, "s": 1, "": 1}
_SPAN = r"([0-9]+(?:\.[0-9]+)?) ?([hms]|$) ?"


def _seconds(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not re.fullmatch(f"(?:{_SPAN})+", text):
        raise click.BadParameter(f"{text!r} is not a time such as 90, 90s, 10m or 1h30m")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, text))


def _shard(context: click.Context, option: click.Parameter, text: str) -> Shard:
    parts = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not (parts and 1 <= int(parts[1]) <= int(parts[2])):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N, such as 2/4")
    return Shard(int(parts[1]), int(parts[2]))


def _faults(context: click.Context, option: click.Parameter, patterns: tuple[str, ...]) -> tuple[str, ...]:
    known = {variant.do for variant in VARIANTS}
    for name in unmatched(patterns, known):
        raise click.BadParameter(f"exploration tries no fault `{name}`. {suggestion(name, known)}")
    return patterns


class _Machine(machine.Load):
    """This machine, as a place for one play's labs."""

    def __init__(self, play: Play, labs: Labs, connection: str) -> None:
        super().__init__()
        self._play = play
        self._labs = labs
        self._is_local = connection == "local"

    def has_room(self, runs: int) -> bool:
        """Say whether one more lab may start while others wait. That does not pay if it starts slowly."""
        is_slow = self._play.lab.compose or (
            self._play.lab.file.keep and self._labs.quickest_start > _SLOW_START
        )
        most = machine.cores() + (_MOST_WAITING if self._is_local else _MOST_WAITING_CONTAINERS)
        return not is_slow and runs < most and machine.has_spare_memory()

    def idle_cores(self) -> float | None:
        """This is unknown for containers, which may run on another machine."""
        return super().idle_cores() if self._is_local else None


@click.command("explore")
@options.playbooks
@click.option(
    "--depth", type=click.IntRange(1, 4), default=1, show_default=True, help="The most faults per run."
)
@click.option(
    "--budget", callback=_seconds, metavar="TIME", help="Start no schedule after this long, as in 10m."
)
@click.option(
    "--retry-wait",
    callback=_seconds,
    metavar="TIME",
    help="Wait this long for retries.  [default: the play's, or 5s]",
)
@click.option("--shard", callback=_shard, default="1/1", metavar="I/N", help="Try the Ith of N parts.")
@click.option("--merge", is_flag=True, help="Merge the shards whose summaries or folders are given.")
@click.option(
    "--link",
    "links",
    multiple=True,
    metavar="A->B",
    help="Only this link. `*` is any text, and !A->B leaves it out.",
)
@click.option(
    "--fault",
    "faults",
    multiple=True,
    callback=_faults,
    metavar="DO",
    help="Only this fault. !DO leaves it out.",
)
@click.option("-x", "--fail-fast", is_flag=True, help="Stop at the first violation.")
@options.of_a_run
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    help="Labs at once.  [default: as many as keep the cores busy]",
)
@click.option("--cold", is_flag=True, help="Start each Python command afresh, instead of forking it.")
@click.option("--exhaustive", is_flag=True, help="Run even the schedules that are equivalent to others.")
@click.option("-q", "--quiet", is_flag=True, help="Print no progress.")
def main(
    playbooks: tuple[str, ...],
    depth: int,
    budget: float | None,
    retry_wait: float | None,
    shard: Shard,
    merge: bool,
    links: tuple[str, ...],
    faults: tuple[str, ...],
    fail_fast: bool,
    connection: str,
    artifacts: Path,
    keys: Keys,
    extra_vars: dict[str, Any],
    secrets: dict[str, str],
    overlay: Path | None,
    tags: set[str] | None,
    jobs: int | None,
    cold: bool,
    exhaustive: bool,
    quiet: bool,
) -> None:
    """Try every fault at every exchange of each play that has invariants.

    A schedule that breaks one is written to ARTIFACTS/violations, as a playbook that `cyberlab run` fails on.
    A lab that is a Compose file always runs in Docker, whatever -c says.
    """
    scope = Scope([links] if links else [], [faults] if faults else [])
    deadline = float("inf") if budget is None else time.monotonic() + budget
    limits = Limits(
        depth, jobs or machine.cores(), None, shard, scope, deadline, fail_fast, retry_wait, cold, exhaustive
    )
    merged = merge_all(map(Path, playbooks), artifacts) if merge else []
    plays = [] if merge else _explorable(playbooks, Options(extra_vars, secrets, overlay, tags))
    terminal = Terminal(one_at_a_time=False, quiet=True)
    with Invocation("explore", artifacts, keys) as invocation:
        batch = Batch(Pool(connection), invocation, terminal)
        explorations = _Explorations(batch, artifacts, Progress(terminal, artifacts, logs=not quiet))
        for summary in merged:
            explorations.present(summary)
        cut_short = run_until_interrupted(
            explorations.explore(plays, limits, by_load=not jobs), batch.pool.close
        )
        invocation.verdict = worst(explorations.verdicts + [Verdict.INCONCLUSIVE] * cut_short)
    sys.exit(invocation.verdict.exit_code)


def _explorable(playbooks: Sequence[str], given: Options) -> list[Play]:
    plays = [play for path in discovery.find(playbooks) for play in load(path, given)]
    if not any(play.entry.invariants for play in plays):
        raise BadUsage(
            f"no play in {', '.join(playbooks)} has `invariants`, so no fault could be judged. "
            "They say what must hold whatever happened; `cyberlab init` writes an example."
        )
    return [play for play in plays if play.entry.invariants]


class _Explorations:
    """The explorations of one command, one play after another."""

    def __init__(self, batch: Batch, artifacts: Path, progress: Progress) -> None:
        self.verdicts: list[Verdict] = []
        self._batch = batch
        self._artifacts = artifacts
        self._muted = replace(batch, terminal=Muted(one_at_a_time=False, quiet=True))
        self._progress = progress

    async def explore(self, plays: Sequence[Play], limits: Limits, *, by_load: bool) -> None:
        batch = self._batch
        for play in plays:
            labs = Labs(play, batch.pool, limits.depth)
            replays = Replays(play, self._artifacts, self._muted.run_play)
            own = replace(limits, machine=_Machine(play, labs, batch.pool.kind)) if by_load else limits
            search = Search(play, labs.run, replays.keep, own, self._progress)
            self._progress.begin(play.name, play.where)
            try:
                async with aclosing(labs):
                    await search.run()
                if not search.passes_unfaulted:
                    result = await batch.run_play(play)
                    search.summary.verdict = worst([search.summary.verdict, result.verdict])
            finally:
                self._keep(search.summary)
            if limits.fail_fast and search.summary.verdict is Verdict.FAILED:
                return

    def present(self, summary: Summary) -> None:
        self._progress.begin(summary.play, summary.playbook)
        for violation in summary.violations:
            self._progress.found(violation)
        self._keep(summary)

    def _keep(self, summary: Summary) -> None:
        self.verdicts.append(summary.verdict)
        written = write(summary, self._artifacts)
        page, invocation = written.with_suffix(".html"), self._batch.invocation
        with invocation.writing():
            page.write_bytes(grid_page.render(summary))
            for path in (written, page, *(self._artifacts / each.file for each in summary.violations)):
                if path.is_file():  # a merge may have the summaries alone
                    invocation.add_file(path)
        self._progress.ended(summary, page)
