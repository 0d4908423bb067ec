"""Runs the plays of one invocation, a few at a time, and leaves a bundle for each."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cyberlab.errors import gravest_stop
from cyberlab.evidence import source_tree
from cyberlab.evidence.bundle import Bundle
from cyberlab.evidence.invocation import Invocation
from cyberlab.evidence.manifest import Manifest
from cyberlab.lab.connections.pool import Pool
from cyberlab.playbook.load import Play
from cyberlab.playbook.play import perform
from cyberlab.playbook.session import Session
from cyberlab.playbook.task import Group, Task
from cyberlab.playbook.tasks import selects
from cyberlab.report.terminal import PlayReport, Terminal


@dataclass
class Batch:
    pool: Pool
    invocation: Invocation
    terminal: Terminal
    extra_vars: Mapping[str, Any]
    tags: Collection[str] | None = None
    manifests: list[Manifest] = field(default_factory=list)
    _source_trees: dict[object, asyncio.Future[dict[str, Any]]] = field(default_factory=dict)

    async def run(self, plays: Sequence[Play], jobs: int) -> None:
        """When it is cancelled, the plays under way leave their bundles, and no other starts."""
        waiting = iter(plays)
        with gravest_stop():
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(jobs, len(plays))):
                    workers.create_task(self._work(waiting))

    async def run_play(self, play: Play) -> Manifest:
        tree = self._source_tree(play)
        async with self.pool.lease(play.needs) as connection:
            session, report = Session(play, connection, self.extra_vars), PlayReport(self.terminal, play)
            bundle = Bundle(session, self.invocation, tree)
            try:
                with self.invocation.writing():
                    outcome = await perform(session, report, self.tags, bundle.collect)
                    manifest = bundle.complete(outcome)
            finally:
                bundle.discard()
        report.ended(outcome, bundle.path)
        self.manifests.append(manifest)
        return manifest

    async def _work(self, waiting: Iterator[Play]) -> None:
        worker = asyncio.current_task()
        while worker and not worker.cancelling() and (play := next(waiting, None)):
            await self.run_play(play)

    def _source_tree(self, play: Play) -> asyncio.Future[dict[str, Any]]:
        """It is read while the lab starts, and once for all the plays of a folder."""
        playbook = play.origin.path
        key = (playbook.parent, play.needs.folders)
        if key not in self._source_trees:
            reading = asyncio.to_thread(source_tree.describe, playbook, play.needs.folders)
            self._source_trees[key] = asyncio.ensure_future(reading)
        return asyncio.shield(self._source_trees[key])


def is_tagged(play: Play, tags: Collection[str]) -> bool:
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
