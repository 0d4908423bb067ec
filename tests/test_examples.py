"""Each example has the bug that it says, and its fix holds."""

import json
import os
import platform
import shutil

import pytest

from cyberlab.lab.images import downloads
from tests.cyberlab.explore.summaries import assert_covered_and_clean, assert_replays, explore
from tests.support import lacking

pytestmark = pytest.mark.slow

TEMPORAL = downloads.Package(
    "linux-64/temporalio-cli-1.7.0-h643be8f_0.conda",
    "e9f74c86435a94c29c3dd4118c68743d0e6ab871fb58a1413899a79a3b97eb72",
    ["temporal"],
)
BUGS = {
    "redis": ("drop_response", "client->store", "INCRBY credits"),
    "celery": ("drop_response", "api->db", "COMMIT"),
    "rabbitmq": ("drop_request", "consumer->broker", "basic.ack"),
    "temporal": ("drop_response", "worker->ledger", "Ledger/Charge"),
}
SERVERS = {"redis": "redis-server", "celery": "psql", "race": "psql", "rabbitmq": "rabbitmq-server"}


@pytest.fixture
def example(request, project):
    name, path = request.param, project.env["PATH"] + os.pathsep + "/usr/sbin"
    if not shutil.which(program := SERVERS.get(name, name), path=path):
        if name != "temporal" or (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            lacking(f"{program} is not installed")
        project.env["PATH"] += f"{os.pathsep}{downloads.programs_of(TEMPORAL)[0].parent}"
    return name


def the_bug(example, summary):
    do, link, operation = BUGS[example]
    return next(each for each in summary.violations if each.schedule == [f"{do} at {link} {operation} #1"])


@pytest.mark.parametrize("example", BUGS, indirect=True)
def test_the_fix_survives_the_fault_that_shows_the_bug(project, example):
    do, link, operation = BUGS[example]
    match = {} if example == "redis" else {"operation": operation}  # its fix sends another command
    faults = [{"link": link, "do": do, "match": match}]
    plays = [
        {"replay": {"playbook": f"examples/{example}/play", "extra_vars": {"fixed": fixed}}, "faults": faults}
        | {"name": f"fixed={fixed}", "retry_wait": 1}
        for fixed in (False, True)
    ]

    ran = project.play(json.dumps(plays), "--jobs", 2)

    manifests = [json.loads((bundle / "manifest.json").read_bytes()) for bundle in ran.bundles]
    assert {each["play"]: each["verdict"] for each in manifests} == {
        "fixed=False": "failed",
        "fixed=True": "passed",
    }, ran.out


@pytest.mark.parametrize("example", ["race"], indirect=True)
@pytest.mark.parametrize("replays", [1, pytest.param(20, marks=pytest.mark.soak)])
def test_a_lost_update_is_found_and_replays_and_passes_with_a_lock(project, example, replays):
    ran, summary = explore(project, "examples/race", "--retry-wait", 0)

    assert (ran.code, len(summary.violations)) == (1, 1), ran.out
    assert_replays(project, summary.violations[0], times=replays)
    assert_covered_and_clean(*explore(project, "examples/race", "--retry-wait", 0, "-e", "fixed=true"))


@pytest.mark.soak
@pytest.mark.parametrize("example", BUGS, indirect=True)
def test_the_bug_is_found_unaided_and_replays_every_time(project, example):
    _, summary = explore(project, f"examples/{example}", timeout=7200)

    assert_replays(project, the_bug(example, summary))


@pytest.mark.soak
@pytest.mark.parametrize("example", BUGS, indirect=True)
def test_the_fix_passes_with_no_gap(project, example):
    assert_covered_and_clean(*explore(project, f"examples/{example}", "-e", "fixed=true", timeout=7200))
