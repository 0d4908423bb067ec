"""An exploration's page: its findings, and a grid of exchange by fault that leads to each violation."""

import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote

from cyberlab.explore.summary import Cell, Group, Summary, Violation, in_brief
from cyberlab.report import caveats, explanation, extent, groups, run_page
from cyberlab.report.markup import Content, Html, facts, page, prose, tag
from cyberlab.report.wording import clip, count

MAX_ROWS = 1000

_MAX_DETAIL = 4000
_MARKS = {"passed": "✓", "failed": "F", "inconclusive": "?", "untried": "○"}
_MEANINGS = {
    "passed": "every invariant held",
    "failed": "violated, with the number of its finding",
    "inconclusive": "the fault missed, or the run was inconclusive",
    "untried": "not tried in full",
}


class _Numbers(NamedTuple):
    finding: int
    violation: int


def render(summary: Summary) -> bytes:
    tally = summary.tally
    figures = {
        "Findings": f"{len(summary.findings):,}",
        "Schedules tried": f"{tally.tried:,} of {tally.planned:,}",
        "Exchanges": f"{len(summary.exchanges):,}",
        "Violated": f"{tally.violated:,}",
        "Unreached": f"{tally.unreached:,}",
        "Seconds": f"{summary.seconds:,.1f}",
    }
    lead = [
        tag(
            "p.note", f"Lab {summary.lab} · depth {summary.depth} · {summary.started_at:%Y-%m-%d %H:%M:%S} UTC"
        ),
        facts(figures, "figures"),
        [tag(f"pre.reason.{summary.verdict}", reason) for reason in summary.reasons],
    ]
    scope = {"Tried": extent.tried(summary), "Not tried": extent.not_tried(summary)}
    scope |= {extent.NEVER_GAVE_UP: ", ".join(summary.never_gave_up)} if summary.never_gave_up else {}
    files = ((place, file) for place, group in enumerate(summary.findings, 1) for file in group.violations)
    numbers = {file: _Numbers(place, number) for number, (place, file) in enumerate(files, 1)}
    findings: list[Content] = [
        _finding(place, group, summary.members(group), numbers)
        for place, group in enumerate(summary.findings, 1)
    ]
    if more := groups.without_a_file(summary):
        findings.append(tag("p.note", prose(more)))
    doubts = [
        tag(
            "li",
            tag("div", f"{doubt.ending}: {', then '.join(in_brief(doubt.schedule))}"),
            tag("pre", doubt.reason),
        )
        for doubt in summary.doubts
    ]
    gaps = [tag("li", tag("div", gap.problem), tag("pre", gap.remedy)) for gap in summary.gaps]
    sections: dict[str, Content] = {
        "Findings": findings,
        "Gaps": tag("ol.card.checks", gaps) if gaps else None,
        "Faults by exchange": _grid(summary, numbers) if summary.exchanges else None,
        "Schedules in doubt": tag("ol.card.checks", doubts) if doubts else None,
        "What was tried": facts(scope),
        "What each fault means": explanation.meanings(summary.faults),
        "What this does not prove": tag("ul.caveats", (tag("li", prose(each)) for each in _caveats(summary))),
    }
    return page(summary.verdict, summary.play, lead, sections)


def _grid(summary: Summary, numbers: Mapping[str, _Numbers]) -> Content:
    cells = {(cell.exchange, cell.fault): cell for cell in summary.cells}
    violated = {cell.exchange for cell in summary.cells if cell.tally.violated}
    shown = set(sorted(summary.exchanges, key=lambda exchange: exchange not in violated)[:MAX_ROWS])
    head = [
        tag("th", "Exchange", scope="col"),
        *(tag("th", tag("span", f), scope="col", title=explanation.meaning(f)) for f in summary.faults),
    ]
    rows = (
        tag("tr", tag("th", name, scope="row"), (_cell(cells.get((name, f)), numbers) for f in summary.faults))
        for name in summary.exchanges
        if name in shown
    )
    table = tag("table", tag("thead", tag("tr", head)), tag("tbody", rows))
    left_out = len(summary.exchanges) - len(shown)
    return [
        tag(
            "p.note.legend",
            (tag("span", tag(f"span.mark.{kind}", _MARKS[kind]), said) for kind, said in _MEANINGS.items()),
            tag("span", "blank: the fault cannot happen there, or another shard has it"),
        ),
        tag("div.card.grid", table, tabindex="0", role="region", aria_label="Faults by exchange"),
        tag("p.note", f"{count(left_out, 'more exchange')} in {summary.name}.json") if left_out else None,
    ]


def _cell(cell: Cell | None, numbers: Mapping[str, _Numbers]) -> Html:
    if cell is None:
        return tag("td")
    tally = cell.tally
    kind = "passed" if 0 < tally.passed == tally.planned else "untried"
    kind = "failed" if tally.violated else "inconclusive" if tally.unreached or tally.inconclusive else kind
    simplest = dict(sorted(filter(None, map(numbers.get, cell.violations)), reverse=True))
    links = [
        tag("a.mark.failed", f"F{finding}", href=f"#violation-{violation}", aria_label=f"finding {finding}")
        for finding, violation in sorted(simplest.items())
    ]
    mark = tag(f"span.mark.{kind}", _MARKS[kind], role="img", aria_label=_MEANINGS[kind])
    told = f"{cell.fault}: {tally.passed:,} of {count(tally.planned, 'schedule')} passed"
    return tag("td", links or mark, title=told)


def _finding(number: int, group: Group, members: list[Violation], numbers: Mapping[str, _Numbers]) -> Html:
    simplest, *others = members
    needs: Content = None
    if group.needs:
        why, *ways = groups.of_needs(group.needs)
        needs = tag("div.needs", tag("p", why), tag("pre", "\n".join(ways)))
    rows = (
        tag(
            "li",
            tag("details", tag("summary", groups.one_line(each)), _violation(each)),
            id=f"violation-{numbers[each.file].violation}",
        )
        for each in others
    )
    return tag(
        "article.card.finding",
        tag(
            "h3",
            tag("span.mark.failed", f"F{number}"),
            prose(group.cause) if group.cause else groups.title(group),
        ),
        needs,
        _violation(simplest),
        [tag("h4", f"{count(len(others), 'more violation')} with this cause"), tag("ol.others", rows)]
        if others
        else None,
        id=f"violation-{numbers[simplest.file].violation}",
    )


def _violation(violation: Violation) -> Content:
    report = f"./{quote(violation.bundle)}/{run_page.NAME}"
    faults = [
        tag("div", tag("code.step", step), tag("div.meaning", prose(explanation.meaning(step))))
        for step in in_brief(violation.schedule)
    ]
    details = [
        violation.detail,
        *violation.losses,
        violation.unsettled and extent.of_unsettled(violation.unsettled),
    ]
    told: dict[str, Content] = {
        "Fault": faults,
        "Breaks": [
            "; ".join(violation.broken),
            (tag("pre", clip(each, _MAX_DETAIL)) for each in details if each),
        ],
        "Replay": [
            tag("a", "See this run's sequence", href=report),
            ", or run this in the page's folder:",
            tag("pre", shlex.join(["cyberlab", "run", violation.file])),
        ],
    }
    return [explanation.story(violation.explanation) if violation.explanation else None, facts(told, "told")]


def _caveats(summary: Summary) -> Iterator[str]:
    yield f"No run had more than {count(summary.depth, 'fault')}; `--depth` raises that."
    yield "Only the invariants were judged, and only the exchanges in the grid met faults."
    if len(summary.shards) < summary.shard_count:
        yield f"This is shard {', '.join(map(str, summary.shards))} of {summary.shard_count}."
    if not summary.covered:
        yield "Not every schedule was tried, reached and judged, or there is a gap."
    yield from caveats.ALWAYS
