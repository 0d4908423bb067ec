import pytest

from tests.broken import identity
from tests.broken.variant import variants_in
from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore

pytestmark = pytest.mark.slow

VARIANTS = [variant for variant in variants_in(identity) if variant.by_faults_alone]
each_variant = pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)


def first_violation(project, variant):
    overlay = variant.overlay(project.folder)
    ran, summary = explore(project, "identity/explore", "--overlay", overlay, "--link", "executor->*", "-x")
    assert ran.code == 1, ran.out
    assert summary.violations, "it must pass without faults, and fail with them"
    return [project.folder / "artifacts" / violation.file for violation in summary.violations]


def test_depth_1_on_every_link(project):
    ran, summary = explore(project, "identity/explore", timeout=900)

    assert_covered_and_clean(ran, summary)
    links = {
        "client->executor",
        "client->gateway",
        "executor->identity",
        "gateway->executor",
        "gateway->identity",
    }
    assert {exchange.split()[0] for exchange in summary.exchanges} == links


@each_variant
def test_exploration_alone_finds_a_broken_variant_and_the_mend_shows(project, variant):
    files = first_violation(project, variant)

    mended = project.cyberlab("run", *files, "--overlay", project.write("mended.yaml", "{}"))

    assert mended.code == 0, mended.out


@pytest.mark.soak
@each_variant
def test_a_violation_fails_20_times_of_20(project, variant):
    for file in first_violation(project, variant):
        ran = project.cyberlab("run", project.write("twenty.yaml", file.read_text() * 20), "--jobs", 2, "-q")

        assert (ran.code, ": 20 failed" in ran.out) == (1, True), ran.out


@pytest.mark.soak
def test_depth_2_between_executor_and_identity(project):
    arguments = "identity/explore", "--depth", 2, "--link", "executor->identity"

    assert_covered_and_clean(*explore(project, *arguments, timeout=3600))


@pytest.mark.soak
@pytest.mark.usefixtures("busy_cores")
def test_ten_explorations_on_busy_cores_raise_no_false_alarm(project):
    spaces = set()
    for _ in range(10):
        ran, summary = explore(project, "identity/explore", timeout=1800)
        assert_covered_and_clean(ran, summary)
        spaces.add((summary.space, summary.tally.tried))

    assert len(spaces) == 1
