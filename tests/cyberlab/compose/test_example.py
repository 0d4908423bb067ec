"""The Celery shop from its Compose file, on images that are built here. The first build takes minutes."""

import pytest

from cyberlab.lab.images import base, engine

pytestmark = [pytest.mark.docker, pytest.mark.soak]


def test_its_bug_is_found_with_no_link_written(project):
    env = {"CYBERGUARD_BASE_IMAGE": base.obtain(engine.connect()).name, "CYBERGUARD_BUILD_NETWORK": "host"}
    scope = ("--link", "api->db", "--fault", "kill_caller_after", "-x")
    ran = project.cyberlab("explore", "examples/compose", *scope, env=env, timeout=1800)
    assert ran.code == 1, ran.out
    (violation,) = (project.folder / "artifacts/violations").iterdir()
    assert violation.name.startswith("kill_caller_after-api-db-commit")
    assert project.cyberlab("run", violation, env=env).code == 1
