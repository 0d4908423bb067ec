"""`report.html`. It is drawn from the bundle's own files, so it shows nothing that they do not hold."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import IO, Any

from cyberlab.evidence.manifest import Check, Manifest
from cyberlab.model.explanation import Explanation
from cyberlab.model.verdict import Verdict
from cyberlab.report import caveats, explanation, ledger, timeline
from cyberlab.report.markup import Content, Html, facts, page, prose, sign, tag
from cyberlab.report.sequence import Diagram
from cyberlab.report.wording import clip, count

NAME = "report.html"
MAX_CHECKS = 200
"""Of those that passed, and again of those that did not."""

_MAX_DETAIL = 4000


def render(
    manifest: Manifest,
    trace: bytes,
    source_tree: Mapping[str, Any],
    read: Callable[[str], IO[bytes]],
    key_id: str,
) -> bytes:
    recorded = timeline.read(trace)
    events, diagram = recorded.events, Diagram(recorded)
    faults = sum(event.fault is not None for event in events)
    passed = sum(check.result is Verdict.PASSED for check in manifest.checks)
    figures = {
        "Checks passed": f"{passed:,} of {len(manifest.checks):,}",
        "Exchanges": f"{sum(event.type == 'exchange' for event in events):,}",
        "Faults fired": f"{faults:,}",
        "Crashes": f"{sum(event.is_crash for event in events):,}",
        "Seconds": f"{(manifest.finished_at - manifest.started_at).total_seconds():,.2f}",
    }
    lead = [
        tag("p.note", f"Lab {manifest.lab} · {manifest.started_at:%Y-%m-%d %H:%M:%S} UTC"),
        facts(figures, "figures"),
        [tag(f"pre.reason.{manifest.verdict}", clip(r, _MAX_DETAIL)) for r in manifest.reasons[:MAX_CHECKS]],
    ]
    checks = [*_checks(manifest.checks), *_never_run(recorded.never_run)]
    sections: dict[str, Content] = {
        "What happened": _finding(recorded.explanation) if recorded.explanation else None,
        "Checks": tag("ol.card.checks", checks) if checks else None,
        "Sequence": diagram.render(shows_log=manifest.verdict is not Verdict.PASSED),
        "Faults": explanation.meanings(event.fault for event in events if event.fault),
        "Ledger": list(_ledgers(manifest, read)),
        "What this does not prove": tag(
            "ul.caveats", (tag("li", prose(caveat)) for caveat in caveats.of_run(manifest, source_tree, faults))
        ),
        "Provenance": _provenance(manifest, source_tree, key_id),
    }
    return page(manifest.verdict, manifest.play, lead, sections, diagram.style)


def _finding(explained: Explanation) -> Html:
    place = "departure" if explained.departure else "retry" if explained.retry else "sequence"
    link = tag("p", tag("a", "See it in the sequence", href=f"#{place}"))
    return tag("div.card.finding", explanation.story(explained), link)


def _never_run(checks: Sequence[timeline.Unrun]) -> Iterator[Html]:
    if checks:
        yield tag("li.band", f"{count(len(checks), 'check')} never ran")
    for check in checks[:MAX_CHECKS]:
        name, where = tag("span", clip(check.name, 300)), tag("span.aside", check.where)
        yield tag("li.unrun", tag("div", sign("skipped"), name, where))
    if len(checks) > MAX_CHECKS:
        yield tag("li.band", f"{len(checks) - MAX_CHECKS:,} more in trace.json")


def _checks(checks: Sequence[Check]) -> Iterator[Html]:
    """What went wrong comes first."""
    wrong = islice((check for check in checks if check.result is not Verdict.PASSED), MAX_CHECKS)
    shown = [*wrong, *islice((check for check in checks if check.result is Verdict.PASSED), MAX_CHECKS)]
    for check in shown:
        line = tag(
            "div", sign(check.result), tag("span", clip(check.name, 300)), tag("span.aside", check.where)
        )
        yield tag("li", line, check.detail and tag("pre", clip(check.detail, _MAX_DETAIL)))
    if left_out := len(checks) - len(shown):
        yield tag("li.band", f"{count(left_out, 'more check')} in manifest.json")


def _ledgers(manifest: Manifest, read: Callable[[str], IO[bytes]]) -> Iterator[Content]:
    for name, kept in manifest.evidence.items():
        if kept.format == "chain":
            with read(name) as file:
                yield ledger.render(name, kept, file)


def _provenance(manifest: Manifest, source_tree: Mapping[str, Any], key_id: str) -> Content:
    commit = source_tree["commit"] or "no commit"
    known = {
        "bundle": manifest.bundle,
        "signing key": key_id,
        "playbook": manifest.playbook,
        "source": f"{commit}, with uncommitted changes" if source_tree["git_dirty"] else commit,
        **manifest.ran_on,
    }
    labels = {name: v if isinstance(v, str) else json.dumps(v) for name, v in manifest.labels.items()}
    return [
        tag("p.note", "This page does not show that it is genuine. Verify the bundle that holds it:"),
        tag("pre", f"cyberlab verify {manifest.bundle} --public-key signing-key.pub"),
        facts(known),
        facts({name: clip(value, _MAX_DETAIL) for name, value in labels.items()}) if labels else None,
    ]
