"""An index lists only what lies beside it."""

import pytest

from tests.cyberlab.lab.plays import LINK, call, seen, write

pytestmark = pytest.mark.slow


def test_a_merge_of_violations_from_elsewhere_verifies(project):
    playbook = write(project, {"tasks": [call("/a")], "invariants": [seen("/a")], "explore": {"retry_wait": 0}})
    project.cyberlab("explore", playbook, "--link", LINK, "--fault", "drop_request", "--artifacts", "shards/1")

    assert project.cyberlab("explore", "--merge", "shards").code == 1
    assert [project.cyberlab("verify", folder).code for folder in ("artifacts", "shards")] == [0, 0]
