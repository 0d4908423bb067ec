import pytest

from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore


@pytest.mark.soak
@pytest.mark.docker
def test_depth_1_on_the_links_from_the_executor_and_the_bridge(project):
    ran, summary = explore(project, "rollback/explore", "-c", "docker", timeout=3600)

    assert_covered_and_clean(ran, summary)
    assert summary.links == ["bridge->disk", "bridge->gateway", "executor->apiserver", "executor->disk"]


@pytest.mark.soak
@pytest.mark.parametrize(
    "options", [(), ("--depth", 2, "--fault", "crash", "--fault", "power_loss", "--retry-wait", 0)]
)
def test_the_way_from_a_webhook_to_an_incident(project, options):
    ran, summary = explore(project, "rollback/explore-intake", *options, timeout=3600)

    assert_covered_and_clean(ran, summary)
    assert summary.links == ["bridge->disk", "bridge->gateway", "client->bridge", "gateway->disk"]
