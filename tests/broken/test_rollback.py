import pytest

from tests.broken import rollback
from tests.broken.variant import variants_in

pytestmark = pytest.mark.slow

NO_CLUSTER = ("rollback/alert-", "rollback/bridge-", "rollback/gateway-")
IN_EVERY_RUN = ("trusts_the_evaluation_time", "takes_a_refused_patch_for_a_rejection")


def case(variant):
    if variant.caught_by.startswith(NO_CLUSTER):
        return pytest.param(variant, "local", id=variant.name)
    marks = [pytest.mark.docker, *([] if variant.name in IN_EVERY_RUN else [pytest.mark.soak])]
    return pytest.param(variant, "docker", id=variant.name, marks=marks)


@pytest.mark.parametrize(("variant", "where"), [case(variant) for variant in variants_in(rollback)])
def test_a_named_playbook_fails_on_each_broken_variant(project, variant, where):
    overlay = variant.overlay(project.folder)
    ran = project.cyberlab("run", *variant.caught_by.split(), "--overlay", overlay, "-c", where, "--quiet")

    assert ran.code == 1, ran.out
    assert "tasks/rollback/" not in ran.out.split("FAIL", 1)[1], "a check must fail, and not a step towards it"
    logs = [log.read_text() for bundle in ran.bundles for log in bundle.glob("logs/*.log")]
    assert not any("Traceback" in log for log in logs), "it must fail by its bug, and not by crashing"
