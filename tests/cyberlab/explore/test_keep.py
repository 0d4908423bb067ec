"""When a lab's kept services are handed on to the next schedule."""

import pytest

from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore
from tests.cyberlab.lab.plays import LINK, call, write

pytestmark = pytest.mark.slow

NOTE = {"command": ["sh", "-c", 'echo "$1" >>"$0"', "{{ lab_dir }}/labs", "{{ 'kept' if reused else 'new' }}"]}


@pytest.mark.parametrize(
    ("setup", "ignore", "new_labs"),
    [
        pytest.param([], [], 1, id="nothing remembers the death"),
        pytest.param(
            [{"when": "not reused", "command": ["true"]}], [], 4, id="only a new lab gets all of setup"
        ),
        pytest.param([], [{"link": LINK, "path": "/poll"}], 4, id="a kept service polls the other"),
    ],
)
def test_after_a_kill_a_lab_is_kept_only_if_it_is_as_good_as_new(project, setup, ignore, new_labs):
    play = {
        "lab": {"extends": "counting.yaml", "keep": ["relay", "counter"], "setup": [NOTE, *setup]},
        "tasks": [call("/poll")] * len(ignore) + [call()],
        "invariants": [call("/x", "counter", status=200) | {"name": "It answers"}],
        "explore": {"links": [LINK], "faults": ["kill_*"], "retry_wait": 0, "ignore": ignore},
    }

    assert_covered_and_clean(*explore(project, write(project, play), "--jobs", 1, "--cold"))

    labs = (project.folder / "labs").read_text().split()
    assert (len(labs), labs.count("new")) == (2 + 4, new_labs)
