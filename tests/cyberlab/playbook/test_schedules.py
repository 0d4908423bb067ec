"""The play keys `faults`, `settle` and `replay`, under `cyberlab run`."""

import json

import pytest

from tests.cyberlab.lab.plays import LINK, call, running, seen, write

pytestmark = pytest.mark.slow

NEVER = {"assert": {"that": "false"}}
ALWAYS = {"assert": {"that": "true"}}
A, B, R = call("/a", got=1), call("/b"), call("/r", status=200)


def fault(do, path, **more):
    return {"link": LINK, "do": do, "match": {"path": path}, **more}


CASES = {
    "after a fault a failed check only ends its phase": (
        {"faults": [fault("drop_request", "/a")], "tasks": [A, B], "recover": [R], "invariants": [seen("/r")]},
        "passed",
    ),
    "before a fault it fails the play": (
        {"faults": [fault("drop_request", "/a")], "tasks": [NEVER, A], "invariants": [ALWAYS]},
        "failed",
    ),
    "an invariant decides": (
        {"faults": [fault("duplicate", "/a")], "tasks": [A], "invariants": [seen("/a")]},
        "failed",
    ),
    "with no invariant nothing is proven": (
        {"faults": [fault("duplicate", "/a")], "tasks": [A]},
        "inconclusive",
    ),
    "the killed are started again after each phase": (
        {
            "faults": [fault("kill_caller_after", "/a"), fault("kill_callee_before", "/r")],
            "tasks": [A],
            "recover": [R],
            "invariants": [running("relay"), running("counter"), seen("/a", "/r")],
        },
        "passed",
    ),
    "recover runs once more after a late release": (
        {"faults": [fault("late", "/a")], "tasks": [A], "recover": [R], "invariants": [seen("/r", "/a", "/r")]},
        "passed",
    ),
    "a fault without end does not recover for ever": (
        {"faults": [fault("drop_request", "/r", times="always")], "recover": [R], "invariants": [seen()]},
        "passed",
    ),
    "pre_tasks and invariants meet no fault": (
        {"faults": [fault("drop_request", "/a")], "pre_tasks": [A], "invariants": [call("/a", got=2)]},
        "inconclusive",
    ),
    "each fault must fire": (
        {"faults": [fault("late", "/a"), fault("late", "/b")], "tasks": [A], "invariants": [ALWAYS]},
        "inconclusive",
    ),
    "unless it is optional": (
        {
            "faults": [fault("late", "/a"), fault("late", "/b", optional=True)],
            "tasks": [A],
            "invariants": [ALWAYS],
        },
        "passed",
    ),
    "retries of a task do not count": (
        {
            "faults": [fault("drop_request", "/*", link="client->relay", nth=2)],
            "tasks": [B | {"until": "response.json.got == 3", "delay": 0}, call("/a")],
            "invariants": [seen("/b", "/b", "/b")],
        },
        "passed",
    ),
    "settle tries its tasks until they pass": (
        {
            "settle": {"until": [call(that="response.json.got >= 3")]},
            "invariants": [{"assert": {"that": f"exchanges('{LINK}') | length >= 3"}}],
        },
        "passed",
    ),
    "a lab that never settles proves nothing": (
        {
            "settle": {"until": f"exchanges('{LINK}') == []", "timeout": 0.1},
            "tasks": [A],
            "invariants": [ALWAYS],
        },
        "inconclusive",
    ),
    "quiet waits for a request that is under way": (
        {
            "settle": {"quiet": 0.05},
            "tasks": [
                {"fault": fault("delay", "/b", seconds=0.4)},
                {"http": B["http"] | {"timeout": 0.01}},
                {"fault": {"wait": "fault-1"}},
            ],
            "invariants": [seen("/b")],
        },
        "passed",
    ),
}


def test_what_a_schedule_means(project):
    playbook = write(project, *({"name": name, **play} for name, (play, _) in CASES.items()))

    ran = project.cyberlab("run", playbook)

    manifests = [json.loads((bundle / "manifest.json").read_bytes()) for bundle in ran.bundles]
    verdicts = {manifest["play"]: manifest["verdict"] for manifest in manifests}
    assert verdicts == {name: verdict for name, (_, verdict) in CASES.items()}, ran.out
    assert "did not settle within 0.1 s" in ran.out


@pytest.mark.parametrize(
    ("play", "code", "words"),
    [
        ({"faults": [fault("delay", "/a")]}, 2, "delay needs `seconds`"),
        ({"faults": [fault("duplicate", "/a", before={"link": LINK})]}, 2, "`before` goes with `copy: late`"),
        ({"faults": [fault("late", "/a", link="relay->countr")]}, 3, "Did you mean `relay->counter`?"),
        ({"settle": {"quite": 1}}, 2, "Did you mean `quiet`?"),
        ({"explore": {"faults": ["drop_respons"]}}, 2, "Did you mean `drop_response`?"),
        ({"lab": {"extends": "counting.yaml", "keep": ["countr"]}}, 2, "Did you mean `counter`?"),
    ],
)
def test_a_mistake_is_named(project, play, code, words):
    ran = project.cyberlab("run", write(project, {"tasks": [A], **play}))

    assert (ran.code, words in ran.out) == (code, True), ran.out


@pytest.mark.parametrize(
    ("replay", "words"),
    [
        ("{playbook: play.yaml, play: The frist}", "Did you mean `The first`?"),
        ("{playbook: play.yaml, number: 3}", "`number` must be one of 1, 2"),
        ("{playbook: gone.yaml}", "cannot read"),
        ("{playbook: replay.yaml}", "in a circle"),
    ],
)
def test_a_replay_that_leads_nowhere_says_why(project, replay, words):
    write(project, {"name": "The first", "tasks": [A]}, {"name": "The second", "tasks": [A]})

    ran = project.cyberlab("run", project.write("replay.yaml", f"- replay: {replay}"))

    assert (ran.code, words in ran.out) == (2, True), ran.out
