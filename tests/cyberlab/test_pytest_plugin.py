import subprocess
import sys

import pytest

from tests.cyberlab.lab.plays import call, seen, write

pytestmark = pytest.mark.slow


@pytest.fixture
def run_pytest(project):
    write(project, {"tasks": [call(got=1)]}, name="good.yaml")
    write(project, {"tasks": [call()], "invariants": [seen("/add")]}, name="fragile.yaml")
    write(project, {"vars": {"count": 2}, "tasks": [call(got="{{ count | int }}")]}, name="wrong.yaml")

    def run(*arguments):
        command = [sys.executable, "-m", "pytest", *arguments]
        return subprocess.run(
            command, cwd=project.folder, env=project.env, capture_output=True, text=True
        ).stdout

    return run


def test_it_is_off_unless_asked_for(run_pytest):
    assert "no tests ran" in run_pytest()


def test_xdist_spreads_the_playbooks(run_pytest):
    out = run_pytest("--cyberlab", "-n", "2")

    assert "1 failed, 2 passed" in out
    assert "FAILED wrong.yaml::run" in out
    assert "json.got: expected 2, got 1" in out


def test_options_reach_the_command(run_pytest):
    assert "1 passed" in run_pytest("wrong.yaml", "--cyberlab", "--cyberlab-options=-e count=1")


def test_each_shard_of_an_exploration_is_a_test(run_pytest):
    out = run_pytest(
        "--cyberlab-explore",
        "2",
        "--cyberlab-options=--retry-wait 0 --fault drop_request --link relay->counter",
    )

    assert "1 failed, 1 passed" in out
    assert "FAILED fragile.yaml::explore[" in out
