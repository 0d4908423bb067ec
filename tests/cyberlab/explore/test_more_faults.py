"""A bug for each of timeouts, cut replies, refusals, 429 and 500, which only that fault shows."""

from pathlib import Path

import pytest

from tests.cyberlab.explore.summaries import assert_covered_and_clean, assert_replays, explore

pytestmark = pytest.mark.slow

PLAY = """
- lab:
    services:
      bank: {python: "payer:bank", env: {PORT: "{{ port }}"}, ready: tcp}
      payer:
        python: payer:payer
        env: {PORT: "{{ port }}", BANK: "{{ link('bank') }}", BUG: "{{ bug }}"}
        ready: tcp
  explore: {links: [payer->bank], retry_wait: 0}
  tasks:
    - &pay {http: {service: payer, method: POST, path: /pay}, register: paid, expect: {status: 200}}
  recover:
    - {<<: *pay, when: paid.status != 200}
  invariants:
    - sql: {service: bank, db: bank.db, query: SELECT count(*) AS n FROM charges}
      expect: {rows: [{n: 1}]}
"""
NEW = ["--fault=timeout", "--fault=cut_response", "--fault=refuse", "--fault=respond*"]
FOUND_BY = {
    "timeout": "timeout",
    "cut": "cut_response",
    "refused": "refuse",
    "429": "respond (429)",
    "500": "respond_after (500)",
}


@pytest.fixture
def play(project):
    project.write("payer.py", (Path(__file__).parent / "services/payer.py").read_bytes())
    return project.write("play.yaml", PLAY).name


def found(summary):
    return {cell.fault for cell in summary.cells if cell.violations}


@pytest.mark.parametrize("bug", FOUND_BY)
def test_each_bug_is_found_by_its_fault(project, play, bug):
    fault = FOUND_BY[bug].split()[0]
    ran, summary = explore(project, play, "-e", f"bug={bug}", f"--fault={fault}")

    assert (ran.code, found(summary)) == (1, {FOUND_BY[bug]}), ran.out


@pytest.mark.soak
@pytest.mark.parametrize("bug", FOUND_BY)
def test_each_is_found_unaided_and_replays_every_time(project, play, bug):
    ran, summary = explore(project, play, "-e", f"bug={bug}")

    assert found(summary) == {FOUND_BY[bug]}, ran.out
    assert_replays(project, summary.violations[0])


def test_a_sound_payer_passes_them_all_and_gives_up_in_time(project, play):
    ran, summary = explore(project, play, "-e", "bug=none", *NEW)

    assert_covered_and_clean(ran, summary)
    assert {*FOUND_BY.values()} < {*summary.faults}
    assert summary.never_gave_up == []


def test_a_caller_that_outwaits_the_silence_is_listed(project, play):
    project.write(play, PLAY.replace("retry_wait: 0", "retry_wait: 0, timeout: 0.1"))

    ran, summary = explore(project, play, "-e", "bug=timeout", "--fault=timeout")

    assert_covered_and_clean(ran, summary)
    assert "Never gave up on a silent callee: payer->bank" in ran.out


def test_the_playbooks_own_request_can_meet_them(project, play):
    tasks = """
    - fault: {link: client->bank, do: refuse}
    - {http: &post {service: bank, method: POST, path: /}, expect: {error: connection refused}}
    - fault: {link: client->bank, do: cut_response}
    - {http: *post, expect: {error: connection closed}}
    - fault: {link: client->bank, do: timeout}
    - {http: {<<: *post, timeout: 0.5}, expect: {error: timeout}}
    - assert:
        that:
          - exchanges("client->bank") | map(attribute="status") == [none, 200, 200]
          - exchanges("client->bank")[1].caller_got.text == '"a b'
"""
    ran = project.play(PLAY.partition("  explore:")[0] + "  tasks:" + tasks, "-e", "bug=none")

    assert ran.code == 0, ran.out


@pytest.mark.parametrize("connection", ["local", pytest.param("docker", marks=pytest.mark.docker)])
def test_two_refusals_meet_two_callers(project, connection):
    tasks = """
    - fault: {id: first, link: client->bank, do: refuse}
    - fault: {id: second, link: client->bank, do: refuse}
    - &refused
      command: [python, -c, "import urllib.request as u; u.urlopen('{{ links['client->bank'] }}')"]
      expect: {rc: 1, that: "'ConnectionRefusedError' in response.stderr"}
    - fault: {wait: first}
    - *refused
"""
    bank = "{command: [python, -m, http.server, -b, 127.0.0.1, '{{ port }}'], ready: tcp}"

    ran = project.play("- lab: {services: {bank: " + bank + "}}\n  tasks:" + tasks, "-c", connection)

    assert ran.code == 0, ran.out
