"""The search itself, on a simulated lab."""

import itertools
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cyberlab.explore.merging import merge
from cyberlab.explore.schedules import Shard
from cyberlab.model.verdict import Verdict
from tests.cyberlab.explore.simulation import LINK, explore


def sending(*paths, tries=1):
    def behave(run):
        for path in paths:
            any(run.post(path) for _ in range(tries))

    return behave


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_late_requests_reach_the_callee_at_every_later_moment(tmp_path, count):
    paths = ["/a", "/b", "/c", "/d"][:count]

    summary, runs = explore(tmp_path, sending(*paths), ["late"], depth=count)

    assert summary.covered
    assert {tuple(run.applied) for run in runs} >= {
        order for order in itertools.permutations(paths) if is_in_reach(order)
    }


def is_in_reach(order):
    """Late requests that are released together arrive in the order in which they were sent."""
    late = [path for place, path in enumerate(order) if any(other > path for other in order[:place])]
    return all(a < b for a, b in itertools.pairwise(order) if a in late and b in late)


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(["/a", "/b"]), min_size=1, max_size=3),
    st.integers(1, 2),
    st.sets(st.sampled_from(["late", "duplicate", "drop_response", "respond"]), min_size=1, max_size=2),
    st.integers(1, 3),
)
def test_no_schedule_is_tried_twice_and_the_shards_add_up(tmp_path_factory, paths, tries, faults, jobs):
    arguments = tmp_path_factory.getbasetemp(), sending(*paths, tries=tries), sorted(faults)

    summary, runs = explore(*arguments, depth=2, jobs=jobs)
    shards = [explore(*arguments, depth=2, shard=Shard(number, 2))[1] for number in (1, 2)]

    tried = [run.schedule for run in runs if run.schedule]
    assert (summary.covered, summary.tally.passed) == (True, len(tried))
    assert len(set(tried)) == len(tried) == sum(cell.tally.tried for cell in summary.cells)
    assert Counter(run.schedule for runs in shards for run in runs if run.schedule) == Counter(tried)


@pytest.mark.parametrize("is_seen_by_its_shard", [True, False])
def test_a_merge_names_a_schedule_that_only_another_shard_found(tmp_path, is_seen_by_its_shard):
    def part(shard):
        connects = shard.holds("refuse", f"{LINK} POST /a #1") == is_seen_by_its_shard
        faults = ["refuse", "drop_*", "respond*"]
        return explore(tmp_path, lambda run: run.post("/a", connects=connects), faults, shard=shard)[0]

    merged = merge([part(Shard(number, 2)) for number in (1, 2)])

    missed = [reason for reason in merged.reasons if f"no shard tried refuse at {LINK} POST /a #1" in reason]
    assert (merged.covered, len(missed)) == ((True, 0) if is_seen_by_its_shard else (False, 1))


def test_a_fault_that_hits_another_exchange_is_no_pass(tmp_path):
    def behave(run):
        for path in ("/j/7", "/j/new") if run.schedule else ("/j/new", "/j/7"):
            run.post(path)

    summary, _ = explore(tmp_path, behave, ["drop_request"])

    assert (summary.verdict, summary.tally.unreached) == (Verdict.INCONCLUSIVE, 1)
    assert summary.doubts[0].reason == f"the fault meant for {LINK} POST /j/* #2 hit {LINK} POST /j/new #1"


def test_one_probe_shows_whether_a_kind_of_trouble_is_retried(tmp_path):
    def behave(run):
        if not run.post("/retried") and run.schedule[0].variant.do != "respond":
            run.longest_silence = 0.5
            run.post("/retried")

    _, runs = explore(tmp_path, behave, ["drop_*", "respond*"], jobs=4)

    waits = {str(run.schedule[0].variant): run.wait for run in runs if run.schedule}
    assert {do: wait.silence for do, wait in waits.items()} == {
        "drop_response": 5,
        "drop_request": 1.1,
        "respond": 5,
        "respond (429)": 5,
        "respond_after": 0,
        "respond_after (500)": 5,
    }
    assert waits["drop_request"].expected["explored-1"] == {LINK: 1}


def test_a_violation_is_reduced_and_its_schedule_is_not_extended(tmp_path):
    summary, runs = explore(
        tmp_path,
        sending("/a", "/b", tries=2),
        ["drop_response"],
        lambda applied: applied.count("/b") == 1,
        depth=2,
    )

    assert [each.schedule for each in summary.violations] == [[f"drop_response at {LINK} POST /b #1"]]
    assert (summary.verdict, summary.tally.violated) == (Verdict.FAILED, 2)
    assert not [run for run in runs if run.schedule[1:] and "/b" in run.schedule[0].place.operation]
