"""An exploration as it happens: a bar on a terminal, and now and then a line in a log."""

import time
from pathlib import Path

from cyberlab.explore.summary import Summary, Violation
from cyberlab.report import extent
from cyberlab.report.terminal import Terminal, printable
from cyberlab.report.wording import count

_BAR = 24
_SECONDS_BETWEEN_LINES = 15
_DOUBTS_SHOWN = 5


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
        self._explained = {""}
        self._logs = logs and not terminal.live
        self._started = self._last_line = time.monotonic()

    def begin(self, name: str, where: object) -> None:
        style = self._terminal.style
        self._started = self._last_line = time.monotonic()
        self._terminal.write(f"{style(printable(name), bold=True)}  {style(printable(str(where)))}")
        self._terminal.status("learning its exchanges")

    def tried(self, summary: Summary) -> None:
        tally, now = summary.tally, time.monotonic()
        pace = f"{tally.tried}/{tally.planned} schedules, {tally.tried / (now - self._started):.1f} a second"
        done = _BAR * tally.tried // (tally.planned or 1)
        self._terminal.status(f"{'█' * done}{'░' * (_BAR - done)} {pace}")
        if self._logs and now - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = now
            self._line("...", pace)

    def found(self, violation: Violation) -> None:
        broken = [f"breaks: {name}" for name in violation.broken]
        self._line("FAILED", "\nthen ".join(violation.schedule), "failed")
        if violation.detail not in self._explained:
            self._explained.add(violation.detail)
            broken.insert(1, violation.detail)
        broken += [extent.of_unsettled(violation.unsettled)] if violation.unsettled else []
        self._line("", "\n".join([*broken, *violation.losses, f"replay: {self._artifacts / violation.file}"]))

    def ended(self, summary: Summary, page: Path) -> None:
        for doubt in summary.doubts[:_DOUBTS_SHOWN]:
            self._line("ERROR", "\nthen ".join(doubt.schedule), "inconclusive")
            self._line("", f"{doubt.ending}: {doubt.reason}")
        for reason in summary.reasons:
            self._line("ERROR", reason, "inconclusive")
        for gap in summary.gaps:
            self._line("GAP", str(gap), "inconclusive")
        tally = summary.tally
        counts = [f"{tally.violated} violated", f"{tally.unreached} unreached"]
        counts += [f"{tally.inconclusive} inconclusive"] * bool(tally.inconclusive)
        counts += [count(len(summary.gaps), "gap")] * bool(summary.gaps)
        self._terminal.write(
            f"{self._terminal.style(summary.verdict.upper(), summary.verdict, bold=True)}  "
            f"{tally.tried:,} of {count(tally.planned, 'schedule')} "
            f"at {count(len(summary.exchanges), 'exchange')} "
            f"in {summary.seconds:.1f} s: {', '.join(counts)}"
        )
        if summary.never_gave_up:
            self._terminal.write(printable(f"{extent.NEVER_GAVE_UP}: {', '.join(summary.never_gave_up)}"))
        self._terminal.write(
            printable(f"Tried: {extent.tried(summary)}\nNot tried: {extent.not_tried(summary)}\n{page}\n")
        )

    def _line(self, mark: str, text: str, verdict: str | None = None) -> None:
        indented = printable(text).replace("\n", "\n" + " " * 9)
        self._terminal.write(f"{self._terminal.style(f'{mark:>7}', verdict)}  {indented}")
