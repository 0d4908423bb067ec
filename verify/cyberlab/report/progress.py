"""An exploration on the terminal: a bar or an occasional line while it runs, and then its findings."""

import os
import shlex
import time
from pathlib import Path

from cyberlab.explore.summary import Group, Summary, Violation, in_brief
from cyberlab.report import extent, groups
from cyberlab.report.terminal import Terminal, explained, printable
from cyberlab.report.wording import count

_BAR = 24
_SECONDS_BETWEEN_LINES = 15
_SECONDS_BEFORE_NEWS = 5
"""An exploration that ends sooner shows its findings only once."""
_DOUBTS_SHOWN = 5
_OTHERS_SHOWN = 4


class Muted(Terminal):
    """For the runs that confirm a violation, which `Progress` reports in its own way."""

    def write(self, text: str) -> None:
        pass

    def status(self, text: str) -> None:
        pass


class Progress:
    def __init__(self, terminal: Terminal, artifacts: Path, *, logs: bool) -> None:
        self._terminal = terminal
        self._artifacts = artifacts
        self._logs = logs
        self._is_told: dict[str, bool] = {}
        """For each cause that was found in this play."""
        self._started = self._last_line = time.monotonic()

    def begin(self, name: str, where: object) -> None:
        style = self._terminal.style
        self._started = self._last_line = time.monotonic()
        self._is_told = {}
        self._terminal.write_title(f"{style(printable(name), bold=True)}  {style(printable(str(where)))}")
        self._terminal.status("running the play without faults")

    def tried(self, summary: Summary) -> None:
        tally, now = summary.tally, time.monotonic()
        if self._logs and now - self._started > _SECONDS_BEFORE_NEWS:
            for cause in (cause for cause, is_told in self._is_told.items() if not is_told):
                self._is_told[cause] = True
                self._terminal.line("found", cause, "failed")
        pace = f"{tally.tried:,} of {count(tally.planned, 'schedule')} tried in {now - self._started:.0f} s"
        pace += f", {tally.violated:,} violated" * bool(tally.violated)
        done = _BAR * tally.tried // (tally.planned or 1)
        self._terminal.status(f"{'█' * done}{'░' * (_BAR - done)} {pace}")
        if self._logs and not self._terminal.live and now - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = now
            self._terminal.line("...", pace)

    def found(self, violation: Violation) -> None:
        self._is_told.setdefault(violation.cause or "; ".join(violation.broken), False)

    def ended(self, summary: Summary, page: Path) -> None:
        terminal, shown = self._terminal, {""}
        for group in summary.findings:
            terminal.write("")
            self._finding(group, summary.members(group), shown)
        if more := groups.without_a_file(summary):
            terminal.write("")
            terminal.line("", more, wrap=True)
        if summary.findings:
            terminal.write("")
        for doubt in summary.doubts[:_DOUBTS_SHOWN]:
            terminal.line("ERROR", "\nthen ".join(in_brief(doubt.schedule)), "inconclusive")
            terminal.line("", f"{doubt.ending}: {doubt.reason}")
        for reason in summary.reasons:
            terminal.line("ERROR", reason, "inconclusive")
        for gap in summary.gaps:
            terminal.line("GAP", str(gap), "inconclusive")
        terminal.write(
            f"{terminal.style(summary.verdict.upper(), summary.verdict, bold=True)}  {_tally(summary)}"
        )
        if summary.never_gave_up:
            terminal.write(printable(f"{extent.NEVER_GAVE_UP}: {', '.join(summary.never_gave_up)}"))
        terminal.write(printable(f"Tried: {extent.tried(summary)}\nNot tried: {extent.not_tried(summary)}"))
        terminal.write(printable(f"Report: {page}"))

    def _finding(self, group: Group, members: list[Violation], shown: set[str]) -> None:
        """`shown` has the details of the checks that an earlier finding has printed."""
        line, (simplest, *others) = self._terminal.line, members
        line("FAILED", groups.title(group), "failed", bold=True)
        if simplest.explanation:
            for mark, text in explained(simplest.explanation):
                line(mark, text)
        line("fault", "\nthen ".join(in_brief(simplest.schedule)))
        for loss in simplest.losses:
            line("", loss)
        first, *further = simplest.broken or [""]
        line("breaks", first)
        if simplest.detail not in shown:
            shown.add(simplest.detail)
            line("", simplest.detail)
        for name in further:
            line("breaks", name)
        if simplest.unsettled:
            note = extent.of_unsettled(simplest.unsettled)
            line("note", note.partition("\n")[0] if note in shown else note)
            shown.add(note)
        for place, text in enumerate(_others(simplest, others)):
            line("" if place else "also", text, wrap=True)
        if group.needs:
            why, *ways = groups.of_needs(group.needs)
            line("note", why, wrap=True)
            line("", "\n".join(f"  {way}" for way in ways))
        line("replay", shlex.join(["cyberlab", "run", os.path.normpath(self._artifacts / simplest.file)]))


def _others(simplest: Violation, others: list[Violation]) -> list[str]:
    """Name those that need no more faults than the simplest. Single faults at one exchange share a line."""
    lines: dict[str, list[str]] = {}
    for each in others:
        if len(each.schedule) == len(simplest.schedule) == 1:
            fault, _, exchange = each.schedule[0].partition(", released before ")[0].partition(" at ")
            lines.setdefault(f"at {exchange}: ", []).append(fault)
        elif len(in_brief(each.schedule)) == len(in_brief(simplest.schedule)):
            lines.setdefault(groups.one_line(each), []).append("")
    shown = [*lines.items()][:_OTHERS_SHOWN]
    rest = len(others) - sum(len(faults) for _, faults in shown)
    told = [opening + ", ".join(dict.fromkeys(faults)) for opening, faults in shown]
    return told + [f"{count(rest, 'more violation')}, in the report"] * bool(rest)


def _tally(summary: Summary) -> str:
    tally = summary.tally
    counts = [f"{tally.passed:,} passed", f"{tally.violated:,} violated", f"{tally.unreached:,} unreached"]
    counts += [f"{tally.inconclusive:,} inconclusive"] * bool(tally.inconclusive)
    found = [count(len(summary.findings), "finding")] * bool(summary.findings)
    found += [count(len(summary.gaps), "gap")] * bool(summary.gaps)
    part = f"{tally.tried:,} of " * (tally.tried != tally.planned)
    tried = (
        f"Tried {part}{count(tally.planned, 'schedule')} at {count(len(summary.exchanges), 'exchange')} "
        f"in {summary.seconds:.1f} s: {', '.join(counts)}"
    )
    return ". ".join(filter(None, [" and ".join(found), tried if tally.planned else "No schedule was tried"]))
