import pytest

from tests.broken import identity
from tests.broken.variant import variants_in

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("variant", variants_in(identity), ids=lambda variant: variant.name)
def test_a_named_playbook_fails_on_each_broken_variant(project, variant):
    ran = project.cyberlab("run", variant.caught_by, "--overlay", variant.overlay(project.folder), "--quiet")

    assert ran.code == 1, ran.out
    logs = [log.read_text() for bundle in ran.bundles for log in bundle.glob("logs/*.log")]
    assert not any("Traceback" in log for log in logs), "it must fail by its bug, and not by crashing"
