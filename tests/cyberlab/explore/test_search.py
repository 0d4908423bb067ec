"""What exploration tries and concludes, on a lab that is small enough to count by hand."""

import shutil
import signal

import pytest

from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore, only
from tests.cyberlab.lab.plays import LINK, call, seen, write
from tests.support import eventually

pytestmark = pytest.mark.slow


def at_most(times, path):
    check = {"that": f"response.text.count('{path}') <= {times} | int"}
    return {"name": f"{path} is not repeated", "file": {"service": "counter", "path": "seen"}, "expect": check}


def play(**more):
    tasks = [call("/a"), call("/b"), call("/c")]
    written = {"tasks": tasks, "invariants": [at_most(9, "/a")], "explore": {"links": [LINK]}} | more
    return written | {"explore": written["explore"] | {"retry_wait": 0, "timeout": 0.1}}


@pytest.mark.parametrize(
    "connection", ["local", pytest.param("docker", marks=[pytest.mark.docker, pytest.mark.soak])]
)
def test_every_fault_meets_every_exchange_and_a_late_one_every_later_moment(project, connection):
    playbook = write(project, play(tasks=[call("/a"), call("/b")], explore={}))

    ran, summary = explore(project, playbook, "-c", connection)

    assert_covered_and_clean(ran, summary)
    links = ("client->relay", LINK)
    assert summary.exchanges == [f"{link} POST {path} #1" for path in ("/a", "/b") for link in links]
    tried = {(cell.exchange, cell.fault): cell.tally.tried for cell in summary.cells}
    faults = [{fault for exchange, fault in tried if exchange == row} for row in summary.exchanges]
    assert faults[1] - faults[0] == {
        *("kill_caller_before", "kill_caller_after", "refuse", "timeout", "cut_response", "reorder"),
        *("respond (429)", "respond_after (500)"),
    }
    assert [faults[2] - faults[0], faults[3] - faults[1]] == [{"replay_response"}] * 2
    assert [*map(len, faults)] == [10, 18, 11, 18], "nothing can overtake the last"
    assert [tried[exchange, "late"] for exchange in summary.exchanges] == [3, 3, 1, 1]
    assert [tried[exchange, "duplicate (late copy)"] for exchange in summary.exchanges] == [4, 3, 2, 1]


@pytest.mark.parametrize(
    ("fault", "schedules"),
    [
        ("drop_request", 3 + 3),
        # One late request has 3 + 2 + 1 ways. Two: (a, b) has 3 x 2, (a, c) 3 x 1, and (b, c) 2 x 1.
        ("late", 6 + 11),
    ],
)
def test_depth_2_tries_each_pair_once(project, fault, schedules):
    ran, summary = explore(project, write(project, play()), "--depth", 2, "--fault", fault)

    assert_covered_and_clean(ran, summary)
    assert summary.tally.tried == schedules


def test_a_request_that_another_is_released_before_is_not_also_refused(project):
    playbook = write(project, play(tasks=[call("/a"), call("/b")]))

    assert_covered_and_clean(*explore(project, playbook, "--depth", 2, "--fault", "late", "--fault", "refuse"))


def test_a_bug_that_needs_two_faults_is_found_at_depth_2_only(project):
    few = {
        "file": {"service": "counter", "path": "seen"},
        "expect": {"that": "'/a' in response.text or '/c' in response.text"},
    }
    arguments = write(project, play(invariants=[few])), "--fault", "drop_request"
    assert_covered_and_clean(*explore(project, *arguments))

    ran, summary = explore(project, *arguments, "--depth", 2)

    assert (ran.code, summary.covered, len(ran.bundles)) == (1, True, 1), ran.out
    assert [each.schedule for each in summary.violations] == [
        [f"drop_request at {LINK} POST /a #1", f"drop_request at {LINK} POST /c #1"]
    ]


def test_a_violation_is_reduced_to_its_fewest_faults(project):
    playbook = write(project, play(invariants=[at_most(1, "/c")]))

    ran, summary = explore(project, playbook, "--fault", "duplicate", "--depth", 2)

    assert summary.tally.violated > len(summary.violations) == len(ran.bundles) == 3, ran.out
    assert all(len(each.schedule) == 1 and "/c" in each.schedule[0] for each in summary.violations)


def test_a_violation_carries_its_options_and_fails_from_anywhere(project, tmp_path):
    check = {"assert": {"that": [f"exchanges('{LINK}')[0].deliveries <= most | int or mode != 'overlaid'"]}}
    playbook = write(project, play(name="Other"), play(vars={"most": 9}, invariants=[check, at_most(9, "/a")]))
    project.write("counting.yaml", (project.folder / "counting.yaml").read_text() + "vars: {mode: plain}\n")
    project.write("labs/over.yaml", "vars: {mode: overlaid}")
    options = (
        "-e",
        "most=1",
        "-e",
        "odd=1e3 {{ x }}",
        "--overlay",
        "labs/over.yaml",
        "--fault",
        "duplicate",
        "-x",
    )
    assert project.cyberlab("explore", playbook, *options, "--jobs", 1).code == 1
    (file,) = project.folder.glob("artifacts/violations/*.yaml")

    assert project.cyberlab("run", shutil.copy(file, tmp_path)).code == 1, "the file has moved"
    file = project.folder.rename(tmp_path / "moved") / file.relative_to(project.folder)
    project.folder.mkdir()
    assert project.cyberlab("run", file).code == 1, "the project has moved"
    assert project.cyberlab("run", file, "-e", "most=2").code == 0


def test_shards_split_the_space_and_their_merge_says_whether_it_is_covered(project):
    arguments = write(project, play()), "--fault", "late", "--fault", "drop_request", "--fault", "respond"
    _, whole = explore(project, *arguments)
    shards = [explore(project, *arguments, "--shard", f"{n}/2", "--artifacts", f"shards/{n}") for n in (1, 2)]
    assert [(ran.code, shard.covered, shard.tally.tried > 0) for ran, shard in shards] == [(0, False, True)] * 2

    ran, merged = explore(project, "--merge", "shards")
    assert_covered_and_clean(ran, merged)
    assert sorted(map(repr, merged.cells)) == sorted(map(repr, whole.cells))

    ran, _ = explore(project, "--merge", "shards/1")
    assert (ran.code, "shards are missing: 2 of 2" in ran.out) == (3, True), ran.out

    explore(project, *arguments[:3], "--shard", "2/2", "--artifacts", "narrower")
    ran, _ = explore(project, "--merge", "shards/1", "narrower")
    assert (ran.code, "do not add up" in ran.out) == (3, True), ran.out


KEEPING = {
    "extends": "counting.yaml",
    "keep": ["counter"],
    "setup": [
        {"when": "reused", "file": {"service": "counter", "path": "seen", "content": ""}},
        {"when": "not reused", "file": {"service": "counter", "path": "mark", "content": "kept"}},
        {"command": ["sh", "-c", "echo {{ reused }} >> '{{ lab_dir }}/reuses'"]},
    ],
}


def reuses(project):
    return [word == "true" for word in (project.folder / "reuses").read_text().split()]


def test_kept_services_last_and_the_others_start_afresh(project):
    fresh = [
        {"file": {"service": "counter", "path": "mark"}, "expect": {"text": "kept"}},
        {"file": {"service": "relay", "path": "mark"}, "expect": {"exists": False}},
        {"file": {"service": "relay", "path": "mark", "content": "stale"}},
        seen(),
    ]
    faults = "--fault", "late", "--fault", "kill_caller_after"

    ran, summary = explore(project, write(project, play(lab=KEEPING, pre_tasks=fresh)), *faults, "--jobs", 1)

    assert_covered_and_clean(ran, summary)
    assert reuses(project) == [False, *[True] * (summary.tally.tried + 1)]


def test_a_lab_is_not_handed_on_once_a_kept_service_has_died(project):
    playbook = write(project, play(lab=KEEPING))

    assert_covered_and_clean(*explore(project, playbook, "--fault", "kill_callee_after", "--jobs", 1))
    assert reuses(project) == [False, True, True, False, False]


def test_a_lab_is_not_handed_on_after_a_violation(project):
    playbook = write(project, play(lab=KEEPING, tasks=[call("/a")], invariants=[at_most(1, "/a")]))

    assert project.cyberlab("explore", playbook, "--fault", "duplicate", "--jobs", 1, "-x").code == 1
    assert reuses(project) == [False, True, True, False, False]


def in_run(number):
    """Tasks that make `this` true in that run of the play alone."""
    count = "echo >> '{{ lab_dir }}/runs'; wc -l < '{{ lab_dir }}/runs'"
    return [
        {"command": ["sh", "-c", count], "register": "runs"},
        {"set_fact": {"this": f"{{{{ runs.json in {number} }}}}"}},
    ]


@pytest.mark.parametrize(
    ("changes", "options", "code", "words"),
    [
        ({"tasks": []}, [], 3, "makes no exchange"),
        ({}, ["--budget", "0s"], 3, "the budget ran out"),
        ({"pre_tasks": in_run([3]), "invariants": [{"assert": {"that": "not this"}}]}, [], 3, "did not recur"),
        ({"pre_tasks": in_run([1, 2]), "tasks": [call() | {"when": "this"}]}, [], 3, "1 unreached"),
        ({"pre_tasks": in_run([2]), "tasks": [call(), call() | {"when": "this"}]}, [], 3, "explore.ignore"),
        ({"tasks": [call(got=2)]}, [], 1, "does not pass as it is"),
        ({"invariants": []}, [], 2, "has `invariants`"),
        ({}, ["--link", "relay->countr"], 2, "Did you mean `relay->counter`?"),
        ({}, ["--shard", "3/2"], 2, "I from 1 to N"),
        ({}, ["--budget", "soon"], 2, "not a time"),
        ({}, ["--merge"], 2, "not the summary of an exploration"),
    ],
)
def test_missing_proof_is_never_a_pass(project, changes, options, code, words):
    playbook = write(project, play(**changes))

    ran = project.cyberlab("explore", playbook, "--fault", "drop_request", "--jobs", 1, *options)

    assert (ran.code, words in ran.out) == (code, True), ran.out
    assert "PASSED" not in ran.out
    assert not list(project.folder.glob("artifacts/violations/*"))


def test_ignored_exchanges_are_left_alone(project):
    playbook = write(project, play(explore={"ignore": [{"path": "/b"}, {"link": "client->*"}]}))

    ran, summary = explore(project, playbook, "--fault", "drop_request")

    assert_covered_and_clean(ran, summary)
    assert summary.exchanges == [f"{LINK} POST /a #1", f"{LINK} POST /c #1"]


def test_an_interrupted_exploration_says_how_far_it_got(project):
    runs = project.write("runs", "")
    with project.start("explore", write(project, play(pre_tasks=in_run([]))), "--depth", 3) as process:
        eventually(lambda: len(runs.read_text()) > 8, "a few schedules")
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=60)

    summary = only(project.folder.glob("artifacts/EXPLORE-*.json"), out)
    assert (process.returncode, summary.reasons) == (3, ["the exploration was interrupted"]), out
    assert 0 < summary.tally.passed == summary.tally.tried < summary.tally.planned
