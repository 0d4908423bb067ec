"""Runs the plays of one invocation, a few at a time, and leaves a bundle for each."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyberlab.evidence import source_tree, trace
from cyberlab.evidence.bundle import Bundle
from cyberlab.evidence.invocation import Invocation
from cyberlab.lab.connections.pool import Pool
from cyberlab.model.errors import CouldNotRun, gravest_stop
from cyberlab.model.verdict import Verdict
from cyberlab.playbook.play import Play
from cyberlab.report import junit, run_page
from cyberlab.report.terminal import PlayReport, Terminal
from cyberlab.runner.collection import Collector
from cyberlab.runner.play import perform
from cyberlab.runner.result import Evidence, Finding, Result, bundle_name
from cyberlab.runner.session import Session

if TYPE_CHECKING:
    from cyberlab.explore.baseline import Baseline

_Tree = tuple[dict[str, Any], tuple[Finding, ...]]


@dataclass
class Batch:
    pool: Pool
    invocation: Invocation
    terminal: Terminal
    reports: list[tuple[Verdict, Path]] = field(default_factory=list)
    _source_trees: dict[object, asyncio.Future[_Tree]] = field(default_factory=dict)

    @property
    def verdicts(self) -> list[Verdict]:
        return [verdict for verdict, _ in self.reports]

    async def run(self, plays: Sequence[Play], jobs: int) -> None:
        """When it is cancelled, the plays under way leave their bundles, and no other starts."""
        waiting = iter(plays)
        with gravest_stop():
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(jobs, len(plays))):
                    workers.create_task(self._work(waiting))

    async def run_play(self, play: Play, baseline: "Baseline | None" = None) -> Result:
        """If it fails, it is compared with the `baseline`'s runs without faults."""
        reading = self._source_tree(play)
        async with self.pool.lease(play.needs) as connection:
            session, report = Session(play, connection), PlayReport(self.terminal, play)
            with self.invocation.writing(), Bundle(bundle_name(session.uuid), self.invocation) as bundle:

                async def collect(session: Session) -> Evidence:
                    evidence = await Collector(bundle.draft, bundle.examine)(session)
                    return evidence._replace(findings=(*evidence.findings, *(await reading)[1]))

                result = _explained(await perform(session, report, collect=collect), baseline)
                _write(bundle, result, reading.result()[0])
        self.reports.append((result.verdict, page := bundle.path / run_page.NAME))
        report.ended(result, page)
        return result

    async def _work(self, waiting: Iterator[Play]) -> None:
        worker = asyncio.current_task()
        while worker and not worker.cancelling() and (play := next(waiting, None)):
            await self.run_play(play)

    def _source_tree(self, play: Play) -> asyncio.Future[_Tree]:
        """It is read while the lab starts, and once for all the plays of a folder."""
        key = (play.origin.path.parent, play.needs.folders)
        if key not in self._source_trees:
            self._source_trees[key] = asyncio.ensure_future(asyncio.to_thread(_read_source_tree, play))
        return self._source_trees[key]


def _read_source_tree(play: Play) -> _Tree:
    try:
        return source_tree.describe(play.origin.path, play.needs.folders), ()
    except (CouldNotRun, OSError) as error:
        return source_tree.UNREAD, (
            Finding(Verdict.INCONCLUSIVE, f"the source could not be recorded: {error}"),
        )


def _explained(result: Result, baseline: "Baseline | None") -> Result:
    if result.verdict is not Verdict.FAILED:
        return result
    from cyberlab.explore.causes.explain import explain  # a run that passes need not load it

    return replace(result, explanation=explain(result, baseline))


def _write(bundle: Bundle, result: Result, tree: dict[str, Any]) -> None:
    """Draw the reports from files that are already masked, since a clipped secret could not be masked."""
    manifest = bundle.record(result, tree)
    bundle.write(junit.NAME, junit.render(manifest))
    with bundle.open(trace.NAME) as events:
        page = run_page.render(manifest, events.read(), tree, bundle.open, bundle.key_id)
    bundle.write(run_page.NAME, page)
    bundle.seal(manifest, result.evidence.keys)
