import pytest

from tests.broken import agent
from tests.broken.variant import variants_in

pytestmark = [pytest.mark.slow, pytest.mark.soak]


@pytest.mark.parametrize("variant", variants_in(agent), ids=lambda variant: variant.name)
def test_a_check_of_the_named_playbook_fails(project, variant):
    ran = project.cyberlab("run", variant.caught_by, "--overlay", variant.overlay(project.folder), "--quiet")

    assert [check["result"] for check in ran.read("manifest.json")["checks"]][-2:] == ["passed", "failed"], (
        ran.out
    )
    assert "Traceback" not in (ran.bundles[0] / "logs/gateway.log").read_text()
