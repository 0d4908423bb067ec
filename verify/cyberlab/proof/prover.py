"""A proof's phases. Each passes or raises, and the report is made after the last."""

import asyncio
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from cyberlab.evidence.keys import Keys
from cyberlab.model.errors import CouldNotRun, gravest_stop
from cyberlab.model.masking import Masker
from cyberlab.proof import report, scan
from cyberlab.proof.commands import Commands
from cyberlab.proof.commit import Tree
from cyberlab.proof.definition import Part, Proof
from cyberlab.proof.errors import Disproved
from cyberlab.proof.leftovers import Leftovers
from cyberlab.proof.report import Report
from cyberlab.system.interruption import run_until_interrupted

_VERIFY_SECONDS = 300

Progress = Callable[[str, str], None]
"""Takes a phase, and what came of it."""


class Prover:
    def __init__(self, proof: Proof, artifacts: Path, keys: Keys, masker: Masker, say: Progress) -> None:
        self._proof = proof
        self._folder = artifacts / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"
        self._keys = ["--keys", str(keys.folder)]
        self._masker = masker
        self._say = say
        self._seconds: dict[str, float] = {}

    def prove(self, jobs: int) -> Report:
        proof, tree = self._proof, Tree.around(self._proof.path)
        commit = tree.clean_commit(proof.path)
        self._say("source", f"clean, at {commit}")
        images = self._build()
        self._run_and_clear(jobs)
        tree.confirm(Tree.around(proof.path), "at the end")
        made = Report(
            scope="fast" if proof.fast else "full",
            commit=commit,
            finished_at=datetime.now(UTC).replace(microsecond=0),
            api_cost_usd=proof.api_cost_usd,
            images=images,
            clean_up="confirmed",
            parts=[
                report.of_part(
                    each, self._folder / each.name, self._seconds[each.name], tree, images, proof.allowlist
                )
                for each in proof.parts
            ],
        )
        if found := list(scan.objections(msgspec.to_builtins(made), self._masker, [commit, *images])):
            raise Disproved(
                "\n  ".join(["the report may disclose something, so it was not written:", *found[:20]])
            )
        return made

    def _build(self) -> list[str]:
        if not self._proof.in_docker:
            return []
        from cyberlab.lab.connections.docker import image_for

        needs = {play.needs._replace(folders=()) for part in self._proof.in_docker for play in part.plays}
        images = sorted({image_for(each)[1].id for each in needs})
        self._say("build", ", ".join(images))
        return images

    def _run_and_clear(self, jobs: int) -> None:
        leftovers = Leftovers(with_docker=bool(self._proof.in_docker))
        try:
            if run_until_interrupted(self._run(Commands(leftovers.environment(), self._masker), jobs)):
                raise CouldNotRun("the proof was interrupted")
        finally:
            left = leftovers.clear()
            self._say("clean-up", f"had to remove {', '.join(left)}" if left else "nothing was left")
        if left:
            raise CouldNotRun(f"the run left behind {', '.join(left)}")

    async def _run(self, commands: Commands, jobs: int) -> None:
        """The first part that does not pass ends the others."""
        slots = asyncio.Semaphore(jobs)

        async def run(part: Part) -> None:
            async with slots:
                self._say("part", f"{part.name} ...")
                started, entry = time.monotonic(), part.entry
                options = ["-c", entry.connection, "--artifacts", str(self._folder / part.name), *self._keys]
                await commands.must_pass(
                    f"the part {part.name}", ["run", *part.playbooks, *options], entry.timeout
                )
                self._seconds[part.name] = time.monotonic() - started
                self._say("part", f"{part.name} passed in {self._seconds[part.name]:.1f} s")

        with gravest_stop():
            async with asyncio.TaskGroup() as running:
                for part in self._proof.parts:
                    running.create_task(run(part))
        verify = ["verify", str(self._folder), "--require-passed", *self._keys]
        await commands.must_pass("verifying the evidence", verify, _VERIFY_SECONDS)
        self._say("evidence", f"verified, in {self._folder}")
