import pytest

from tests.broken import identity
from tests.broken.variant import variants_in
from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore

pytestmark = pytest.mark.slow

VARIANTS = [variant for variant in variants_in(identity) if variant.by_faults_alone]
each_variant = pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)

ON_DISKS = "--fault", "crash", "--fault", "power_loss", "--retry-wait", 0
SHOWN_BY = {
    "resends_after_a_timeout": "drop_request",
    "writes_again_when_it_finds_no_receipt": "drop_request",
    "records_after_sending": "kill_caller_after",
    "takes_silence_for_a_refusal": "drop_response",
    "takes_no_receipt_for_a_refusal": "late",
    "cancels_without_fencing": "late",
    "believes_any_receipt": "replay_response",
    "resends_when_a_reused_connection_dies": "drop_request",
    "does_not_sync_its_ledger": "power_loss",
    "answers_before_it_syncs": "power_loss",
    "forgets_which_operations_it_has_seen": "late",
}
"""A short cut. The soak finds each variant without it."""


def first_violation(project, variant, *narrowing):
    overlay = variant.overlay(project.folder)
    ran, summary = explore(project, "identity/explore", "--overlay", overlay, "-x", *narrowing)
    assert ran.code == 1, ran.out
    assert summary.violations, "it must pass without faults, and fail with them"
    return [project.folder / "artifacts" / violation.file for violation in summary.violations]


def test_every_fault_on_the_write_path(project):
    ran, summary = explore(project, "identity/explore", "--link", "executor->*", "--retry-wait", 0)

    assert_covered_and_clean(ran, summary)
    assert {"timeout", "late", "crash", "power_loss (caller)"} < {*summary.faults}
    assert summary.never_gave_up == []


@pytest.mark.soak
def test_depth_1_on_every_link(project):
    ran, summary = explore(project, "identity/explore", timeout=900)

    assert_covered_and_clean(ran, summary)
    links = {
        "client->executor",
        "client->gateway",
        "executor->identity",
        "gateway->executor",
        "gateway->identity",
        *(f"{service}->disk" for service in ("executor", "gateway", "identity")),
    }
    assert {exchange.split()[0] for exchange in summary.exchanges} == links
    assert summary.never_gave_up == []


@pytest.mark.soak
def test_every_crash_point_and_power_loss(project):
    ran, summary = explore(project, "identity/explore", *ON_DISKS)

    assert_covered_and_clean(ran, summary)
    assert (summary.faults, summary.on_timers) == (["crash", "power_loss", "power_loss (caller)"], [])


def test_every_order_of_concurrent_requests_is_safe_and_a_racy_executor_is_caught(project):
    options = "identity/explore-races", "--retry-wait", 0
    assert_covered_and_clean(*explore(project, *options))

    racy = identity.dispatches_on_what_it_read_before_planning.overlay(project.folder)
    ran, summary = explore(project, *options, "--overlay", racy, "-x")

    assert (ran.code, len(summary.violations)) == (1, 1), ran.out


@pytest.mark.soak
def test_a_reordering_that_makes_another_impossible_is_no_gap(project):
    assert_covered_and_clean(*explore(project, "identity/explore-races", "--depth", 2, "--retry-wait", 0))


@each_variant
def test_the_invariants_catch_a_broken_variant(project, variant):
    fault = SHOWN_BY[variant.name]

    first_violation(
        project, variant, "--link", "executor->identity", "--fault", fault, "--jobs", 1, "--retry-wait", 0
    )


@pytest.mark.soak
@each_variant
def test_exploration_alone_finds_a_violation_that_fails_20_times_of_20_until_mended(project, variant):
    for file in first_violation(project, variant, "--link", "executor->*"):
        ran = project.cyberlab("run", project.write("twenty.yaml", file.read_text() * 20), "--jobs", 2, "-q")

        assert (ran.code, ": 20 failed" in ran.out) == (1, True), ran.out

        mended = project.cyberlab("run", file, "--overlay", project.write("mended.yaml", "{}"))

        assert mended.code == 0, mended.out


@pytest.mark.soak
def test_depth_2_between_executor_and_identity(project):
    arguments = "identity/explore", "--depth", 2, "--link", "executor->identity"

    assert_covered_and_clean(*explore(project, *arguments, timeout=3600))


@pytest.mark.soak
def test_pairs_of_crashes_and_power_losses(project):
    assert_covered_and_clean(*explore(project, "identity/explore", "--depth", 2, *ON_DISKS, timeout=3600))


@pytest.mark.soak
@pytest.mark.usefixtures("busy_cores")
def test_ten_explorations_on_busy_cores_raise_no_false_alarm(project):
    spaces = set()
    for _ in range(10):
        ran, summary = explore(project, "identity/explore", timeout=1800)
        assert_covered_and_clean(ran, summary)
        spaces.add((summary.space, summary.tally.tried))

    assert len(spaces) == 1
