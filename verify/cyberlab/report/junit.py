"""`junit.xml`: one case for each check, and one for each other thing that counts against the run."""

from collections import Counter
from html import escape

from cyberlab.evidence.manifest import Check, Manifest
from cyberlab.model.verdict import Verdict
from cyberlab.report.wording import visible

NAME = "junit.xml"


def render(manifest: Manifest) -> bytes:
    checks = [*manifest.checks]
    if manifest.reasons or (not checks and manifest.verdict is not Verdict.PASSED):
        explained = any(check.result is manifest.verdict for check in checks)
        result = Verdict.INCONCLUSIVE if explained else manifest.verdict
        checks.append(Check("The run as a whole", result, manifest.playbook, 0, "\n".join(manifest.reasons)))
    results = Counter(check.result for check in checks)
    seconds = (manifest.finished_at - manifest.started_at).total_seconds()
    totals = (
        f'tests="{len(checks)}" failures="{results[Verdict.FAILED]}" '
        f'errors="{results[Verdict.INCONCLUSIVE]}" time="{seconds:.3f}"'
    )
    play, seen = _attribute(manifest.play), Counter[str]()
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>',
        f'<testsuites name="cyberlab" {totals}>',
        f'<testsuite name="{play}" {totals} skipped="0" timestamp="{manifest.started_at:%Y-%m-%dT%H:%M:%S}">',
        f'<properties><property name="bundle" value="{manifest.bundle}"/></properties>',
    ]
    for check in checks:
        seen[check.name] += 1  # CI systems merge cases of one name
        name = check.name if seen[check.name] == 1 else f"{check.name} ({seen[check.name]})"
        opening = f'<testcase classname="{play}" name="{_attribute(name)}" time="{check.seconds:.3f}"'
        lines.append(
            f"{opening}/>" if check.result is Verdict.PASSED else f"{opening}>{_problem(check)}</testcase>"
        )
    return "\n".join([*lines, "</testsuite>", "</testsuites>", ""]).encode()


def _problem(check: Check) -> str:
    element = "failure" if check.result is Verdict.FAILED else "error"
    message = _attribute(f"{check.result} at {check.where}")
    return f'<{element} message="{message}">{escape(visible(check.detail or ""))}</{element}>'


def _attribute(text: str) -> str:
    return escape(visible(text)).replace("\n", "&#10;")
