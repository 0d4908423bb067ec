"""An exploration's page: a grid of exchange by fault, which leads to each violation."""

import shlex
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from cyberlab.explore.summary import Cell, Summary, Violation
from cyberlab.report import caveats, extent, run_page
from cyberlab.report.markup import Content, Html, facts, page, prose, tag
from cyberlab.report.wording import clip, count

MAX_ROWS = 1000

_MARKS = {"passed": "✓", "failed": "V", "inconclusive": "?", "untried": "○"}
_MEANINGS = {
    "passed": "every invariant held",
    "failed": "violated",
    "inconclusive": "unreached or not judged",
    "untried": "not tried in full",
}


def render(summary: Summary) -> bytes:
    tally = summary.tally
    figures = {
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
        facts({"Tried": extent.tried(summary), "Not tried": extent.not_tried(summary)}),
        facts({extent.NEVER_GAVE_UP: ", ".join(summary.never_gave_up)}) if summary.never_gave_up else None,
    ]
    doubts = [
        tag("li", tag("div", f"{doubt.ending}: {', then '.join(doubt.schedule)}"), tag("pre", doubt.reason))
        for doubt in summary.doubts
    ]
    gaps = [tag("li", tag("div", gap.problem), tag("pre", gap.remedy)) for gap in summary.gaps]
    sections: dict[str, Content] = {
        "Gaps": tag("ol.card.checks", gaps) if gaps else None,
        "Faults by exchange": _grid(summary) if summary.exchanges else None,
        "Violations": [_violation(number, each) for number, each in enumerate(summary.violations, start=1)],
        "Schedules in doubt": tag("ol.card.checks", doubts) if doubts else None,
        "What this does not prove": tag("ul.caveats", (tag("li", prose(each)) for each in _caveats(summary))),
    }
    return page(summary.verdict, summary.play, lead, sections)


def _grid(summary: Summary) -> Content:
    cells = {(cell.exchange, cell.fault): cell for cell in summary.cells}
    numbers = {violation.file: number for number, violation in enumerate(summary.violations, start=1)}
    violated = {cell.exchange for cell in summary.cells if cell.tally.violated}
    shown = set(sorted(summary.exchanges, key=lambda exchange: exchange not in violated)[:MAX_ROWS])
    head = [
        tag("th", "Exchange", scope="col"),
        *(tag("th", tag("span", f), scope="col") for f in summary.faults),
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
            tag("span", "blank: does not apply, or is another shard's"),
        ),
        tag("div.card.grid", table, tabindex="0", role="region", aria_label="Faults by exchange"),
        tag("p.note", f"{count(left_out, 'more exchange')} in {summary.name}.json") if left_out else None,
    ]


def _cell(cell: Cell | None, numbers: Mapping[str, int]) -> Html:
    if cell is None:
        return tag("td")
    tally = cell.tally
    kind = "passed" if 0 < tally.passed == tally.planned else "untried"
    kind = "failed" if tally.violated else "inconclusive" if tally.unreached or tally.inconclusive else kind
    links = [
        tag("a.mark.failed", f"V{number}", href=f"#violation-{number}", aria_label=f"violation {number}")
        for number in filter(None, map(numbers.get, cell.violations))
    ]
    mark = tag(f"span.mark.{kind}", _MARKS[kind], role="img", aria_label=_MEANINGS[kind])
    told = f"{cell.fault}: {tally.passed:,} of {count(tally.planned, 'schedule')} passed"
    return tag("td", links or mark, title=told)


def _violation(number: int, violation: Violation) -> Html:
    report = f"./{quote(violation.bundle)}/{run_page.NAME}"
    return tag(
        "article.card.violation",
        tag("h3", tag("span.mark.failed", f"V{number}"), "; ".join(violation.broken)),
        tag("ol", (tag("li", fault) for fault in violation.schedule)),
        violation.detail and tag("pre", clip(violation.detail, 4000)),
        [tag("pre", clip(loss, 4000)) for loss in violation.losses],
        violation.unsettled and tag("pre", clip(extent.of_unsettled(violation.unsettled), 4000)),
        tag("p", tag("a", "See this run's sequence", href=report), ", or replay it from this page's folder:"),
        tag("pre", shlex.join(["cyberlab", "run", violation.file])),
        id=f"violation-{number}",
    )


def _caveats(summary: Summary) -> Iterator[str]:
    yield f"No run had more than {count(summary.depth, 'fault')}; `--depth` raises that."
    yield "Only the invariants were judged, and only the exchanges in the grid were disturbed."
    if len(summary.shards) < summary.shard_count:
        yield f"This is shard {', '.join(map(str, summary.shards))} of {summary.shard_count}."
    if not summary.covered:
        yield "Not every schedule was tried, reached and judged, or there is a gap."
    yield from caveats.ALWAYS
