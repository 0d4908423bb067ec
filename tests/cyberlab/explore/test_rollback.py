import pytest

from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore


@pytest.mark.soak
@pytest.mark.docker
def test_depth_1_on_the_links_from_the_executor_and_the_bridge(project):
    ran, summary = explore(project, "rollback/explore", "-c", "docker", timeout=3600)

    assert_covered_and_clean(ran, summary)
    assert {exchange.split()[0] for exchange in summary.exchanges} == {"bridge->gateway", "executor->apiserver"}
