"""A run as it happens: live on a terminal, plain lines in a log."""

import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from cyberlab.model.history import TaskRecord
from cyberlab.model.verdict import Verdict, worst
from cyberlab.playbook.play import Play
from cyberlab.runner.result import Result
from cyberlab.runner.tasks import Observer

COLOURS = {"passed": "green", "failed": "red", "inconclusive": "yellow"}

_MARKS = {"passed": "ok", "failed": "FAILED", "inconclusive": "ERROR", "done": "-", "skipped": "skip"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ERASE = "\r\x1b[K"
_LOSSES_SHOWN = 3
_INDENT = " " * 9


def printable(text: str) -> str:
    """What a service sent must not be able to steer the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


class Terminal:
    def __init__(self, *, one_at_a_time: bool, quiet: bool) -> None:
        self.live = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self.streams = one_at_a_time and not quiet
        self.quiet = quiet
        self._colour = self.live and not os.environ.get("NO_COLOR")
        self._status_shown = False

    def style(self, text: str, verdict: str | None = None, *, bold: bool = False) -> str:
        """Give text the verdict's colour; with neither that nor `bold`, dim."""
        if not self._colour:
            return text
        colour = COLOURS.get(verdict or "")
        return click.style(text, fg=colour, bold=bold or None, dim=not (colour or bold) or None)

    def write(self, text: str) -> None:
        self._emit(f"{_ERASE if self._status_shown else ''}{text}\n")
        self._status_shown = False

    def status(self, text: str) -> None:
        """Show a line that the next one replaces."""
        if self.live:
            room = shutil.get_terminal_size().columns - len(_INDENT) - 1
            self._emit(_ERASE + self.style(f"{'...':>7}  {printable(' '.join(text.split()))[:room]}"))
            self._status_shown = True

    def summary(self, verdicts: Sequence[Verdict], planned: int, seconds: float) -> None:
        counts = [f"{count} {verdict}" for verdict, count in Counter(verdicts).items()]
        if len(verdicts) < planned:
            counts.append(f"{planned - len(verdicts)} not run")
        self.write(
            self.style(f"{planned} plays in {seconds:.1f} s: {', '.join(counts)}", worst(verdicts), bold=True)
        )

    def _emit(self, text: str) -> None:
        try:
            sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
            sys.stdout.buffer.flush()
        except OSError:  # the pipe or the terminal has gone, but the bundles are still wanted
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class PlayReport(Observer):
    """One play's lines. When plays run side by side, they are held back so that they do not mix."""

    def __init__(self, terminal: Terminal, play: Play) -> None:
        self._terminal = terminal
        self._held: list[str] = []
        self._playbook = play.where.source.file_name
        self._title = f"{terminal.style(printable(play.name), bold=True)}  {terminal.style(str(play.where))}"
        self._line(self._title)
        terminal.status(f"starting the lab {play.lab.name}")

    def task_began(self, name: str) -> None:
        self._terminal.status(name)

    def task_ended(self, task: TaskRecord) -> None:
        if not task.went_wrong and (self._terminal.quiet or self._is_chore(task)):
            return
        style, name = self._terminal.style, printable(task.name)
        took = style(f"  {task.seconds:.1f} s") if task.seconds >= 1 else ""
        mark = style(f"{_MARKS[task.result]:>7}", task.result)
        self._line(f"{mark}  {name if task.result in COLOURS else style(name)}{took}")
        if task.detail:
            self._detail(task.detail)

    def ended(self, result: Result, bundle: Path | None) -> None:
        style, verdict = self._terminal.style, result.verdict
        for finding, reason in result.findings:
            first, _, rest = reason.partition("\n")
            self._line(f"{style(f'{_MARKS[finding]:>7}', finding)}  {printable(first)}")
            if rest:
                self._detail(rest)
        for loss in result.losses[-_LOSSES_SHOWN:] if verdict is Verdict.FAILED else ():
            self._detail(loss)
        passed = sum(check.result == "passed" for check in result.checks)
        tally = f"{passed} of {len(result.checks)} checks passed in {result.seconds:.2f} s"
        self._line(f"{style(verdict.upper(), verdict, bold=True)}  {tally}{f'  {bundle}' if bundle else ''}\n")
        if self._held:
            self._terminal.write("\n".join(self._held))

    def _is_chore(self, task: TaskRecord) -> bool:
        """Say whether it is a quick step of an import or of setup that checks and says nothing."""
        is_own = task.where.startswith(f"{self._playbook}:")
        return not (is_own or task.result == "passed" or task.detail or task.seconds >= 1)

    def _detail(self, text: str) -> None:
        self._line("\n".join(_INDENT + line for line in printable(text).split("\n")))

    def _line(self, text: str) -> None:
        if self._terminal.streams:
            self._terminal.write(text)
        else:
            self._held.append(text)
