"""A run as it happens: live on a terminal, plain lines in a log."""

import os
import re
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from cyberlab.model.explanation import Explanation
from cyberlab.model.history import TaskRecord
from cyberlab.model.verdict import Verdict, worst
from cyberlab.playbook.play import Play
from cyberlab.report.wording import count
from cyberlab.runner.result import Result
from cyberlab.runner.tasks import Observer
from cyberlab.runner.unrun import checks_never_run

COLOURS = {"passed": "green", "failed": "red", "inconclusive": "yellow"}

_MARKS = {"passed": "ok", "failed": "FAILED", "inconclusive": "ERROR", "done": "-", "skipped": "skip"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ERASE = "\r\x1b[K"
_LOSSES_SHOWN = 3
_CHANGES_SHOWN = 3
_REPORTS_SHOWN = 5
_WIDEST = 110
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
        self._has_shown_a_play = False

    def style(self, text: str, verdict: str | None = None, *, bold: bool = False) -> str:
        """Give text the verdict's colour; with neither that nor `bold`, dim."""
        if not self._colour:
            return text
        colour = COLOURS.get(verdict or "")
        return click.style(text, fg=colour, bold=bold or None, dim=not (colour or bold) or None)

    def write(self, text: str) -> None:
        self._emit(f"{_ERASE if self._status_shown else ''}{text}\n")
        self._status_shown = False

    def line(
        self, mark: str, text: str, verdict: str | None = None, *, bold: bool = False, wrap: bool = False
    ) -> None:
        self.write(self.marked(mark, _wrapped(text) if wrap else text, verdict, bold=bold))

    def marked(self, mark: str, text: str, verdict: str | None = None, *, bold: bool = False) -> str:
        """Put a mark in the margin, and all the lines of the text to its right."""
        indented = printable(text).replace("\n", f"\n{_INDENT}")
        return f"{self.style(f'{mark:>7}', verdict)}  {self.style(indented, bold=True) if bold else indented}"

    def write_title(self, text: str) -> None:
        """Write the first lines of a play, apart from those of the play before it."""
        self.write("\n" * self._has_shown_a_play + text)
        self._has_shown_a_play = True

    def status(self, text: str) -> None:
        """Show a line that the next one replaces."""
        if self.live:
            room = shutil.get_terminal_size().columns - len(_INDENT) - 1
            self._emit(_ERASE + self.style(f"{'...':>7}  {printable(' '.join(text.split()))[:room]}"))
            self._status_shown = True

    def summary(self, reports: Sequence[tuple[Verdict, Path]], planned: int, seconds: float) -> None:
        """End with the reports of the plays that did not pass, or else with where they all are."""
        verdicts = [verdict for verdict, _ in reports]
        counts = [f"{number} {verdict}" for verdict, number in Counter(verdicts).items()]
        if len(verdicts) < planned:
            counts.append(f"{planned - len(verdicts)} not run")
        tally = f"{planned} plays in {seconds:.1f} s: {', '.join(counts)}"
        self.write("\n" + self.style(tally, worst(verdicts), bold=True))
        wrong = [(verdict, page) for verdict, page in reports if verdict is not Verdict.PASSED]
        for verdict, page in wrong[:_REPORTS_SHOWN]:
            self.write(printable(f"Report ({verdict}): {page}"))
        if reports and not 0 < len(wrong) <= _REPORTS_SHOWN:
            page = reports[0][1]
            self.write(printable(f"Reports: {page.parent.with_name('LAB-*') / page.name}"))

    def _emit(self, text: str) -> None:
        try:
            sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
            sys.stdout.buffer.flush()
        except OSError:  # the pipe or the terminal has gone, but the bundles are still wanted
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def explained(explanation: Explanation) -> Iterator[tuple[str, str]]:
    """Yield the lines that tell what happened in a failed run, each with its mark."""
    yield "history", _wrapped(explanation.sentence)
    changes = explanation.retry.changes if explanation.retry else []
    if changes:
        more = [f"and {len(changes) - _CHANGES_SHOWN} more in the report"] * (len(changes) > _CHANGES_SHOWN)
        yield "differs", "\n".join([*map(str, changes[:_CHANGES_SHOWN]), *more])
    if explanation.departure and not explanation.retry:  # where there is a retry, that says more
        yield "departs", _wrapped(explanation.departure.text)


def _wrapped(text: str) -> str:
    width = min(shutil.get_terminal_size((_WIDEST, 24)).columns, _WIDEST) - len(_INDENT)
    return textwrap.fill(text, max(width, 20), break_long_words=False, break_on_hyphens=False)


class PlayReport(Observer):
    """One play's lines. When plays run side by side, they are held back so that they do not mix."""

    def __init__(self, terminal: Terminal, play: Play) -> None:
        self._terminal = terminal
        self._held: list[str] = []
        self._playbook = play.where.source.file_name
        title = f"{terminal.style(printable(play.name), bold=True)}  {terminal.style(str(play.where))}"
        (terminal.write_title if terminal.streams else self._held.append)(title)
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

    def ended(self, result: Result, page: Path | None) -> None:
        style, verdict = self._terminal.style, result.verdict
        for finding, reason in result.findings:
            self._line(self._terminal.marked(_MARKS[finding], reason, finding))
        for mark, text in explained(result.explanation) if result.explanation else ():
            self._line(self._terminal.marked(mark, text))
        for loss in result.losses[-_LOSSES_SHOWN:] if verdict is Verdict.FAILED else ():
            self._detail(loss)
        passed = sum(check.result == "passed" for check in result.checks)
        tally = f"{passed} of {len(result.checks)} checks passed in {result.seconds:.2f} s"
        if never_run := checks_never_run(result):
            tally += f"; {count(len(never_run), 'more check')} never ran"
        self._line(f"{style(verdict.upper(), verdict, bold=True)}  {tally}")
        self._line(printable(f"Report: {page}") if page else "")
        if self._held:
            self._terminal.write_title("\n".join(self._held))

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
