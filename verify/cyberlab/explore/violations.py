"""From a schedule that broke an invariant to a playbook that does so again: reduce, write, confirm."""

import asyncio
import hashlib
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import msgspec
import yaml

from cyberlab import bundled
from cyberlab.errors import CouldNotRun
from cyberlab.evidence.manifest import Manifest
from cyberlab.explore import schedules
from cyberlab.explore.schedules import Schedule
from cyberlab.explore.summary import Violation
from cyberlab.explore.trial import Trials
from cyberlab.playbook.load import Play, load
from cyberlab.playbook.model import Original
from cyberlab.verdict import Verdict

FOLDER = "violations"
MAX_KEPT = 20

_CONFIRMATIONS = 3

Replay = Callable[[Play], Awaitable[Manifest]]
"""Runs a play as `cyberlab run` does."""


class Violations:
    def __init__(self, trials: Trials, artifacts: Path, replay: Replay) -> None:
        self.kept: list[Violation] = []
        self._trials = trials
        self._folder = artifacts.resolve() / FOLDER
        self._replay = replay
        self._known: dict[object, Violation] = {}
        self._confirming = asyncio.Lock()

    async def pursue(self, schedule: Schedule, broken: tuple[str, ...]) -> Violation | bool:
        """False if it does not recur. True if it does, but enough violations have been kept already."""
        if known := self._known.get(_kind(schedule, broken)):
            return known
        schedule, broken = await self._reduce(schedule, broken)
        async with self._confirming:
            if known := self._known.get(_kind(schedule, broken)):
                return known
            is_news = not any(set(broken) <= set(kept.broken) for kept in self.kept)
            for _ in range(_CONFIRMATIONS):
                if not (await self._trials.run(schedule)).broken:
                    continue
                if len(self.kept) >= MAX_KEPT and not is_news:
                    return True
                if violation := await self._keep(schedule, broken):
                    return self._known.setdefault(_kind(schedule, broken), violation)
        return False

    async def _reduce(self, schedule: Schedule, broken: tuple[str, ...]) -> tuple[Schedule, tuple[str, ...]]:
        for candidate in schedules.simpler(schedule):
            trial = await self._trials.run(candidate)
            if trial.broken and not trial.history.missed:
                return await self._reduce(candidate, trial.broken)
        return schedule, broken

    async def _keep(self, schedule: Schedule, broken: tuple[str, ...]) -> Violation | None:
        """It is the written file that must fail, on a lab of its own."""
        text = playbook_for(self._trials, schedule, broken, self._folder)
        words = re.sub(r"[^a-z0-9_]+", "-", f"{schedule[0].move} {schedule[0].place}".lower())[:80].strip("-")
        path = self._folder / f"{words}-{hashlib.sha256(text.encode()).hexdigest()[:8]}.yaml"
        was_there, failed = path.exists(), []
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        except OSError as error:
            raise CouldNotRun(f"cannot write a violation in {self._folder}: {error.strerror}") from None
        try:
            manifest = await self._replay(load(path)[0])
            failed = [check.detail or "" for check in manifest.checks if check.result is Verdict.FAILED]
        finally:
            if not (failed or was_there):
                path.unlink()
        if not failed:
            return None
        file = f"{FOLDER}/{path.name}"
        self.kept.append(Violation([*map(str, schedule)], [*broken], file, manifest.bundle, failed[0]))
        return self.kept[-1]


def playbook_for(trials: Trials, schedule: Schedule, broken: Sequence[str], folder: Path) -> str:
    """It refers to the play instead of copying it, so that a mend is seen wherever it is made.

    Only the first fault has to fire: a mended service may never make the exchanges that the others await.
    """
    play = trials.play
    original = Original(
        playbook=_reference(play.origin.path, folder),
        play=play.entry.name,
        number=play.number,
        overlay=_reference(play.overlay, folder) if play.overlay else None,
        extra_vars={**play.extra_vars, **trials.extra_vars},
        tags=sorted(trials.tags or play.tags or ()),
        written_in=str(folder),
    )
    added = [injection.fault(optional=position > 0) for position, injection in enumerate(schedule)]
    faults = [msgspec.to_builtins(fault) for fault in [*play.entry.faults, *added]]
    entry = {
        "name": f"{play.name}, under {'; then '.join(map(str, schedule))}",
        "replay": msgspec.to_builtins(original),
        "faults": [{key: value for key, value in fault.items() if key != "_call"} for fault in faults],
    }
    lines = ["Written by `cyberlab explore`. `cyberlab run` fails on it until these hold:"]
    lines += ["  " + "".join(c if c.isprintable() else " " for c in name) for name in broken]
    body = yaml.dump([entry], Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    return "".join(f"# {line}\n" for line in lines) + body


class _Dumper(yaml.SafeDumper):
    """Playbooks read `1e3` as a number, which PyYAML takes for text and would leave unquoted."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+.\d_]+[eE][-+]?\d+$"), [*"-+.0123456789"]
)


def _reference(path: Path, folder: Path) -> str:
    if path.is_relative_to(bundled.PLAYBOOKS) and path.suffix == ".yaml":
        return path.relative_to(bundled.PLAYBOOKS).with_suffix("").as_posix()
    return os.path.relpath(path, folder)


def _kind(schedule: Schedule, broken: tuple[str, ...]) -> object:
    """Violations that differ only in when a late request is released are kept as one."""
    return tuple((injection.place, injection.move) for injection in schedule), broken
