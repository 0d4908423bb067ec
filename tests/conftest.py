import functools
import shutil

import pytest
from hypothesis import settings

from tests.support import Project, lacking

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@functools.cache
def docker_trouble():
    import docker

    try:
        docker.from_env().ping()
    except docker.errors.DockerException as error:
        return f"no Docker engine answers: {error}"
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker") and docker_trouble():
        lacking(docker_trouble())
    if item.get_closest_marker("browser") and not shutil.which("chromium"):
        lacking("chromium is not on PATH")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.docker)])
def connection(request):
    return request.param
