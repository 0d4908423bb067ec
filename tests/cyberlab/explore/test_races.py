"""Which orders of concurrent requests are tried, and that a lost race replays."""

from pathlib import Path

import pytest

from tests.cyberlab.explore.summaries import assert_covered_and_clean, assert_replays, explore

pytestmark = pytest.mark.slow

PLAY = """
- lab:
    services:
      store: {python: "seats:store", env: {PORT: "{{ port }}"}, ready: tcp}
      desk: {python: "seats:desk", env: {PORT: "{{ port }}", STORE: "{{ link('store') }}"}, ready: tcp}
  explore: {links: [desk->store], faults: [reorder], retry_wait: 0}
  tasks:
    - http: {service: desk, method: POST, path: "/{{ how }}"}
  invariants:
    - assert: {that: 'exchanges("desk->store", path="/book") | length == 1'}
"""


@pytest.fixture
def play(project):
    project.write("seats.py", (Path(__file__).parent / "services/seats.py").read_bytes())
    return project.write("play.yaml", PLAY).name


def test_two_threads_that_check_and_then_act_are_caught_although_they_pass_by_themselves(project, play):
    ran, summary = explore(project, play, "-e", "how=threads")

    assert (ran.code, summary.reasons, len(summary.violations)) == (1, [], 1), ran.out
    assert_replays(project, summary.violations[0], times=3)
    assert project.cyberlab("run", f"artifacts/{summary.violations[0].file}", "-e", "how=locked").code == 0


def test_orders_that_a_lock_rules_out_are_no_gap(project, play):
    ran, summary = explore(project, play, "-e", "how=locked")

    assert_covered_and_clean(ran, summary)
    held = sorted((cell.exchange, cell.tally.tried) for cell in summary.cells)
    assert held == [("desk->store GET /free #1", 1), ("desk->store POST /book #1", 1)]


def test_a_written_order_that_cannot_happen_is_no_pass(project, play):
    after = "{link: desk->store, match: {path: /free}, nth: 2, timeout: 0.3}"
    fault = f"- fault: {{link: desk->store, match: {{path: /book}}, do: reorder, after: {after}}}\n    - http:"
    project.write(play, PLAY.replace("- http:", fault))

    locked, racy = (project.cyberlab("run", play, "-e", f"how={how}") for how in ("locked", "threads"))

    assert (locked.code, racy.code) == (3, 1)
    assert "the request that it was to follow was not answered" in locked.out
