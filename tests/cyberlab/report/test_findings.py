"""Findings in a summary, on the terminal and on the page, from written violations."""

from pathlib import Path

import pytest

from cyberlab.explore.merging import merge
from cyberlab.explore.summary import Cell, Summary, Tally, Violation, conclude
from cyberlab.model.explanation import Explanation
from cyberlab.model.selection import selects
from cyberlab.report import grid_page
from cyberlab.report.progress import Progress
from cyberlab.report.terminal import Terminal
from tests.cyberlab.report.written import NOW

AT = "at a->b POST /x #1"


def violation(file, cause, *faults, broken="once"):
    needs = [fault for fault in faults if fault == "duplicate"]
    explanation = Explanation(cause, f"The story of {file}.", needs) if cause else None
    return Violation(
        [f"{fault} {AT}" for fault in faults], [broken], file, f"LAB-{file}", explanation=explanation
    )


def shard(number, *violations):
    cells = [Cell("a->b POST /x #1", each.file, Tally(1, 1, violated=1), [each.file]) for each in violations]
    described = {"name": f"S{number}", "lab": "lab", "play": "A play", "playbook": "p", "started_at": NOW}
    tried = {"tally": Tally(len(cells), len(cells), violated=len(cells)), "exchanges": ["a->b POST /x #1"]}
    grid = {"cells": cells, "faults": [each.file for each in violations], "violations": [*violations]}
    conclude(summary := Summary(**described, **tried, **grid, depth=2, shards=[number], shard_count=2))
    return summary


@pytest.fixture
def merged():
    first = [
        violation("copy", "b gets a copy", "duplicate"),
        violation("pair", "a repeats", "drop_request", "drop_response"),
        violation("race", "a race", *["reorder"] * 6),
        violation("old", "", "respond"),
    ]
    second = [
        violation("death", "a repeats", "kill_caller_after"),
        violation("lost", "a repeats", "drop_response"),
        violation("other", "a repeats", "late", broken="another"),
        violation("older", "", "respond_after"),
    ]
    return merge([shard(1, *first), shard(2, *second)])


def printed(summary, capsys):
    Progress(Terminal(one_at_a_time=False, quiet=True), Path("out"), logs=False).ended(
        summary, Path("page.html")
    )
    return capsys.readouterr().out


def test_shards_merge_into_findings_simplest_first(merged):
    groups = [group.violations for group in merged.findings]

    assert groups == [["lost", "death", "pair"], ["other"], ["old"], ["older"], ["race"], ["copy"]]


def test_the_terminal_tells_each_finding_once_and_ends_with_the_report(merged, capsys):
    out = printed(merged, capsys)

    assert ("The story of lost." in out, "The story of death." in out) == (True, False)
    assert f"   also  {AT}: kill_caller_after\n         1 more violation, in the report\n" in out
    assert "  fault  reorder at 6 exchanges, which keeps them in this order\n" in out
    assert "FAILED  6 findings. Tried 8 schedules at 1 exchange in 0.0 s: 0 passed, 8 violated" in out
    assert out.endswith("\nReport: page.html\n")


def test_a_finding_that_needs_a_copy_says_how_to_leave_it_out(merged, capsys):
    out = printed(merged, capsys)

    assert out.count("--fault") == out.count("--fault '!duplicate'") == 1
    assert 'explore: {faults: ["!duplicate"]}' in out
    assert [selects(["!duplicate"], name) for name in ("duplicate", "late")] == [False, True]


def test_the_page_leads_to_every_violation(merged):
    merged.cells[0].violations.clear()

    page = grid_page.render(merged).decode()

    assert page.count("<article") == 6
    assert "1 more fault led to these findings" in page
    for number, each in enumerate(merged.violations, 1):
        assert f'href="./LAB-{each.file}/report.html"' in page
        assert page.count(f'id="violation-{number}"') == 1
