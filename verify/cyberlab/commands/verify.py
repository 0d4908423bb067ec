"""`cyberlab verify`."""

import sys
from pathlib import Path

import click
from click.core import ParameterSource

from cyberlab.commands import options
from cyberlab.evidence import storage
from cyberlab.evidence.index import Index
from cyberlab.evidence.keys import Keys, public_key
from cyberlab.evidence.refusals import FalseClutter, NotIntact, Violation
from cyberlab.evidence.survey import Survey
from cyberlab.evidence.verification import Trust
from cyberlab.model.errors import BadUsage
from cyberlab.model.verdict import Verdict, worst
from cyberlab.report.terminal import Terminal, printable
from cyberlab.report.verification import Demands, Line, lines
from cyberlab.report.wording import clip, count

_NAMED = 5
"""How many ignored files are named."""


@click.command("verify")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@options.keys
@click.option(
    "--public-key",
    "public_keys",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Trust this signer, and no other. Repeat it for several.",
)
@click.option("--checksums-only", is_flag=True, help="Check integrity only, without a key.")
@click.option("--require-passed", is_flag=True, help="Also fail unless every run's own verdict is passed.")
@click.option("--latest", is_flag=True, help="Check only what the newest invocation left.")
def main(
    path: Path,
    keys: Keys,
    public_keys: tuple[Path, ...],
    checksums_only: bool,
    require_passed: bool,
    latest: bool,
) -> None:
    """Check a bundle, a folder of them, or a zip or tar.gz of either, offline.

    Exit codes: 0 intact and authenticated, 1 refused, 3 intact but not authenticated.
    """
    trust = _trust(keys, public_keys, checksums_only)
    terminal = Terminal(one_at_a_time=True, quiet=False)
    try:
        with storage.opened(path) as (files, problems):
            survey = Survey(files, path.resolve().name)
            if not path.is_dir():
                survey.accept_lone_bundle()
            if latest:
                survey.keep_latest()
            if problems and not survey.bundles:
                raise NotIntact(problems)
            told = _show(terminal, path, _not_intact(NotIntact(problems))) if problems else []
            standing = _report(terminal, path, survey, trust, Demands(not checksums_only, require_passed), told)
    except Violation as violation:
        _show(terminal, path, _not_intact(violation))
        standing = Verdict.FAILED
    sys.exit(standing.exit_code)


def _trust(keys: Keys, public_keys: tuple[Path, ...], checksums_only: bool) -> Trust:
    named = click.get_current_context().get_parameter_source("keys") is not ParameterSource.DEFAULT
    if checksums_only:
        if named or public_keys:
            raise BadUsage("--checksums-only uses no key, so it cannot go with --keys or --public-key")
        return Trust()
    if named and not keys.folder.is_dir():
        raise BadUsage(f"there is no keys folder at {keys.folder}")
    if not public_keys:
        return Trust(keys.trusted(), keys.of, refuses_others=named)
    signers = list(map(public_key, public_keys))
    return Trust(signers, keys.of, refuses_others=True) if named else Trust(signers, refuses_others=True)


def _report(
    terminal: Terminal, root: Path, survey: Survey, trust: Trust, demands: Demands, told: list[Line]
) -> Verdict:
    for draft in sorted(survey.drafts):
        _show(terminal, root / draft, [Line("skipped", None, "a draft", "its runner was killed or still runs")])
    if not survey.bundles and not survey.indexes:
        raise BadUsage(f"there is no bundle in {root}")
    empty = not survey.bundles
    for finding in survey.findings(trust):
        first, *rest = lines(finding, demands)
        told += _show(terminal, root / finding.path, [first, *_problems(finding.integrity), *rest])
        empty = empty and isinstance(finding.integrity, Index) and not finding.integrity.files
    if outside := _outside_the_evidence(survey):
        told += _show(terminal, root, outside)
        empty = empty and not any(line.standing for line in outside)
    evidence = worst(line.standing for line in told if line.standing and line.topic != "verdict")
    standings = [line.standing for line in told if line.standing and line.counts]
    standing = worst([*standings, Verdict.INCONCLUSIVE] if empty else standings)
    summary = "no evidence was left" if empty else _summary(evidence, told, demands)
    if demands.passed and any(line.topic == "verdict" and line.standing is not Verdict.PASSED for line in told):
        summary += "; not every run passed"
    scope = count(len(survey.bundles), "bundle")
    scope += ", without its index" if survey.alone else f", {count(len(survey.indexes), 'index', 'indexes')}"
    terminal.write(f"{terminal.style(summary, standing, bold=True)} ({scope})")
    return standing


def _not_intact(violation: Violation) -> list[Line]:
    return [Line("integrity", Verdict.FAILED, "NOT INTACT", str(violation)), *_problems(violation)]


def _problems(integrity: object) -> list[Line]:
    """A single problem is on the `integrity` line itself."""
    problems = integrity.problems if isinstance(integrity, NotIntact) else []
    return [Line("", None, problem) for problem in problems if problems[1:]]


def _outside_the_evidence(survey: Survey) -> list[Line]:
    summaries, false_clutter, unsigned = survey.unlisted()
    said = [Line("index", Verdict.FAILED, "NOT INDEXED", f"no index lists {path}") for path in summaries]
    said += _not_intact(NotIntact(map(FalseClutter, false_clutter))) if false_clutter else []
    for paths, what in (
        (survey.clutter, "that macOS, Windows or a desktop added"),
        (unsigned, "that nothing signs"),
    ):
        if paths:
            names = ", ".join(paths[:_NAMED]) + (f" and {len(paths) - _NAMED:,} more" if paths[_NAMED:] else "")
            said.append(Line("ignored", None, f"{count(len(paths), 'file')} {what}, not evidence", names))
    return said


def _summary(evidence: Verdict, told: list[Line], demands: Demands) -> str:
    if evidence is Verdict.FAILED:
        return "REFUSED"
    if any(line.topic == "integrity" and line.standing is Verdict.INCONCLUSIVE for line in told):
        return "not checked in full"
    authenticated = evidence is Verdict.PASSED and demands.authenticated
    return "intact and authenticated" if authenticated else "intact, not authenticated"


def _show(terminal: Terminal, path: Path, said: list[Line]) -> list[Line]:
    terminal.write(terminal.style(_one_line(str(path)), bold=True))
    for line in said:
        rest = f": {_one_line(line.rest)}" if line.rest else ""
        terminal.write(f"  {line.topic:<10} {terminal.style(_one_line(line.lead), line.standing)}{rest}")
    terminal.write("")
    return said


def _one_line(text: str) -> str:
    """A name from the evidence must not pass for a line of this report."""
    return printable(clip(text, 1000)).replace("\n", "\\n")
