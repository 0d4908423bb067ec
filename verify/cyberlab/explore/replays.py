"""Writes a violation as a playbook, which counts only if it fails when it is run on a lab of its own."""

import hashlib
import os
import re
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec
import yaml

from cyberlab.explore.baseline import Baseline
from cyberlab.explore.schedules import Schedule, fault_id
from cyberlab.explore.summary import Violation, in_brief
from cyberlab.explore.trial import Trial
from cyberlab.explore.violations import stored_variables
from cyberlab.model.errors import CouldNotRun
from cyberlab.playbook.language import Original
from cyberlab.playbook.load import load
from cyberlab.playbook.play import Play
from cyberlab.runner.result import Result
from cyberlab.system import bundled

FOLDER = "violations"


class Replays:
    def __init__(self, play: Play, artifacts: Path, run: Callable[[Play, Baseline], Awaitable[Result]]) -> None:
        """`run` runs a play as `cyberlab run` does, and leaves a bundle that compares it with the baseline."""
        self._play = play
        self._folder = artifacts.resolve() / FOLDER
        self._run = run

    async def keep(
        self, schedule: Schedule, trial: Trial, retry_wait: float, baseline: Baseline
    ) -> Violation | None:
        text, first = self._playbook(schedule, trial, retry_wait), schedule[0]
        words = re.sub(r"[^a-z0-9_]+", "-", f"{first.variant} {first.place}".lower())[:80].strip("-")
        path = self._folder / f"{words}-{hashlib.sha256(text.encode()).hexdigest()[:8]}.yaml"
        was_there, failed = path.exists(), []
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        except OSError as error:
            raise CouldNotRun(f"cannot write a violation in {self._folder}: {error.strerror}") from None
        try:
            result = await self._run(load(path, self._play.options)[0], baseline)
            failed = [check.detail or "" for check in result.checks if check.result == "failed"]
        finally:
            if not (failed or was_there):
                path.unlink()
        if not failed:
            return None
        file, detail = f"{FOLDER}/{path.name}", result.masker.text(failed[0])
        said = detail, result.unsettled, result.losses, result.explanation
        return Violation([*map(str, schedule)], [*trial.broken], file, result.bundle, *said)

    def _playbook(self, schedule: Schedule, trial: Trial, retry_wait: float) -> str:
        """It refers to the play instead of copying it, so that it passes once the bug is fixed.

        Only the first fault has to fire: a fixed service may never make the exchanges that the others await.
        Nor need a race's order happen at all, since that is what a fix rules out.
        """
        play, options, stored = self._play, self._play.options, stored_variables(trial.result)
        own = msgspec.to_builtins(list(play.entry.faults))
        is_secret = trial.result.masker.data(own) != own
        original = Original(
            playbook=_reference(play.origin.path, self._folder),
            play=play.entry.name,
            number=play.number,
            overlay=_reference(options.overlay.resolve(), self._folder) if options.overlay else None,
            extra_vars=stored,
            needs=sorted(options.extra_vars.keys() - stored.keys()),
            secrets=sorted(options.secrets),
            tags=sorted(options.tags or ()),
            with_its_faults=is_secret,
            written_in=str(self._folder),
        )
        added = [
            injection.fault(
                fault_id(position) if is_secret else None, optional=position > 0 or injection.yields
            )
            for position, injection in enumerate(schedule)
        ]
        steps = "; then ".join(in_brief([*map(str, schedule)]))
        entry = {
            "name": f"{trial.result.masker.text(play.name)}, under {steps}",
            "replay": original,
            "faults": added if is_secret else [*own, *added],
            **({"retry_wait": retry_wait} if retry_wait else {}),
            **({"in_turn": True} if trial.result.play.in_turn else {}),
        }
        lines = ["Written by `cyberlab explore`. `cyberlab run` fails on it until these hold:"]
        lines += ["  " + "".join(c if c.isprintable() else " " for c in name) for name in trial.broken]
        body = yaml.dump(
            [msgspec.to_builtins(entry)], Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000
        )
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
