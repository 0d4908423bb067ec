"""Exploration passes only over what it saw and did, and it sees what comes late or at the same time."""

import json
import shutil
from pathlib import Path

import pytest

from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore

pytestmark = pytest.mark.slow

LINK = "worker->fleet"
GO = {"http": {"service": "worker", "method": "POST", "path": "/go"}}
AT_MOST_ONCE = {
    "name": "No host is rebooted twice",
    "file": {"service": "fleet", "path": "reboots"},
    "expect": {"that": "response.text.splitlines() | unique == response.text.splitlines()"},
}


def write(project, way, env=None, retry_wait=0, **more):
    shutil.copy(Path(__file__).parent / "services/fleet.py", project.folder)
    env = {"PORT": "{{ port }}", "WAY": way, "FLEET": "{{ link('fleet') }}"} | (env or {})
    services = {
        "fleet": {"python": "fleet:fleet", "env": {"PORT": "{{ port }}"}, "ready": "tcp"},
        "worker": {"python": "fleet:worker", "env": env, "ready": "tcp"},
    }
    play = {"lab": {"services": services}, "tasks": [GO], "invariants": [AT_MOST_ONCE]}
    return project.write("play.yaml", json.dumps([play | {"explore": {"retry_wait": retry_wait}} | more])).name


DIRECT = "{{ services.fleet.url }}"
GAPS = {
    "a direct address": ({"way": "at once", "env": {"FLEET": DIRECT}}, "direct", "Use `link('fleet')`"),
    "one beside the link": (
        {"way": "at once", "env": {"ALSO": "{{ services.fleet.port }}"}},
        "direct",
        "direct address",
    ),
    "an idle link": ({"way": "never"}, "idle", "carried nothing in any run"),
    "unread traffic": ({"way": "unreadably"}, "unread", "it is not HTTP"),
    "a write among the invariants": (
        {"way": "at once", "invariants": [AT_MOST_ONCE, GO]},
        "late_write",
        "`settle`",
    ),
}


@pytest.mark.parametrize(("play", "kind", "words"), GAPS.values(), ids=GAPS)
def test_a_gap_is_named_with_its_remedy_unless_it_is_out_of_scope(project, play, kind, words):
    arguments = write(project, **play), "--fault", "duplicate" if kind == "idle" else "drop_request"

    ran, summary = explore(project, *arguments)

    assert (ran.code, summary.covered, [(gap.kind, gap.link) for gap in summary.gaps]) == (
        3,
        False,
        [(kind, LINK)],
    ), ran.out
    page = (project.folder / f"artifacts/{summary.name}.html").read_text()
    assert (words in ran.out, summary.gaps[0].problem.replace(">", "&gt;") in page) == (True, True)

    ran, summary = explore(project, *arguments, "--link", f"!{LINK}")

    assert_covered_and_clean(ran, summary)
    assert f"Not tried: links {LINK}; faults " in ran.out


def test_a_link_that_is_asked_for_must_carry_something(project):
    ran, summary = explore(
        project,
        write(project, "at once"),
        "--link",
        "client->*r",
        "--link",
        "client->fleet",
        "--fault",
        "respond",
    )

    assert (ran.code, [(gap.kind, gap.link) for gap in summary.gaps]) == (3, [("idle", "client->fleet")]), (
        ran.out
    )


def test_the_last_lines_say_what_was_tried_and_what_was_not(project):
    ran, summary = explore(project, write(project, "at once"), "--link", LINK, "--fault", "drop_*")

    assert_covered_and_clean(ran, summary)
    tried, not_tried = ran.out.splitlines()[-3:-1]
    assert (
        tried
        == f"Tried: links {LINK}; faults drop_request, drop_response; depth 1; retries awaited for up to 0 s"
    )
    assert not_tried.startswith("Not tried: links client->worker; faults refuse, timeout, cut_response, late, ")


@pytest.mark.parametrize("way", ["retrying later", "later"])
def test_what_a_service_sends_after_the_lab_seemed_quiet_is_awaited(project, way):
    playbook = write(project, way, retry_wait=1, settle={"quiet": 0.05})

    ran, summary = explore(project, playbook, "--link", LINK, "--fault", "drop_*")

    assert (ran.code, summary.gaps, summary.tally.passed) == (1, [], 1), ran.out
    assert [each.schedule for each in summary.violations] == [[f"drop_response at {LINK} POST /reboot #1"]]
    assert project.cyberlab("run", "artifacts/violations").code == 1


@pytest.mark.parametrize("times", [1, pytest.param(20, marks=pytest.mark.soak)])
def test_concurrent_requests_each_meet_their_fault(project, times):
    for _ in range(times):
        ran, summary = explore(project, write(project, "together"), "--link", LINK, "--fault", "drop_response")

        assert (ran.code, summary.tally.passed) == (1, 1), ran.out
        assert [each.schedule for each in summary.violations] == [
            [f"drop_response at {LINK} POST /reboot [host=db] #1"]
        ]


def test_a_violation_in_a_lab_that_did_not_settle_says_so(project):
    done = {
        "name": "It is done",
        "file": {"service": "fleet", "path": "reboots"},
        "expect": {"that": "response.size > 0"},
    }
    playbook = write(project, "at once", invariants=[done], settle={"until": [done], "timeout": 0.1})

    ran, summary = explore(project, playbook, "--link", "client->worker", "--fault", "drop_request")

    words = "the work may be late, not lost, since the lab did not settle within 0.1 s"
    page = (project.folder / f"artifacts/{summary.name}.html").read_text()
    assert (ran.code, words in ran.out, words in page) == (1, True, True), ran.out


ALERTMANAGER = """
- lab:
    image: cluster
    services:
      receiver: {python: "fleet:fleet", env: {PORT: "{{ port }}"}, ready: tcp}
      alertmanager:
        command:
          - prometheus-alertmanager
          - --config.file=config.yaml
          - --storage.path=data
          - --web.listen-address=127.0.0.1:{{ port }}
          - --cluster.listen-address=
        files:
          config.yaml: |
            route: {receiver: hook, group_wait: 0s}
            receivers: [{name: hook, webhook_configs: [{url: "{{ link('receiver') }}/alerts"}]}]
        ready: /-/ready
  settle: {quiet: 0.2}
  explore: {links: [alertmanager->receiver], faults: [drop_request, drop_response], retry_wait: 2}
  tasks:
    - http: {service: alertmanager, method: POST, path: /api/v2/alerts, json: [{labels: {alertname: Down}}]}
  invariants:
    - name: The receiver hears of it once
      file: {service: receiver, path: reboots}
      expect: {that: "response.text.count('groupKey') <= 1"}
"""


@pytest.mark.docker
def test_alertmanagers_own_retry_is_awaited(project):
    write(project, "never")

    ran, summary = explore(project, project.write("play.yaml", ALERTMANAGER), "-c", "docker")

    assert (ran.code, summary.gaps, summary.tally.passed) == (1, [], 1), ran.out
    assert [each.schedule for each in summary.violations] == [
        ["drop_response at alertmanager->receiver POST /alerts #1"]
    ]
