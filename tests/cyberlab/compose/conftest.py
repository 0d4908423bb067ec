import os
import uuid
from pathlib import Path

import pytest

from cyberlab.lab.compose import program as compose_program
from cyberlab.lab.connections.base import OWNER_LABEL, OWNER_VARIABLE
from cyberlab.lab.images import engine
from tests.hardening.compose import program
from tests.hardening.engine import lab_image

STACK = """
x-service: &service
  image: ${IMAGE}
  user: root
  volumes: ["./app:/app:ro"]
services:
  api:
    <<: *service
    command: python /app/service.py api
    environment: {BANK_URL: "http://bank:8000"}
    ports: ["8000"]
    depends_on: [bank]
  bank:
    <<: *service
    command: python /app/service.py bank
    working_dir: /var/bank
    volumes: ["./app:/app:ro", "ledger:/var/bank"]
volumes:
  ledger:
"""


@pytest.fixture(autouse=True)
def compose_on_path(monkeypatch):
    if Path(found := program()[0]).name == "docker-compose":
        monkeypatch.setenv("PATH", f"{Path(found).parent}{os.pathsep}{os.environ['PATH']}")
    compose_program.installed.cache_clear()


@pytest.fixture
def team(project):
    """A folder with a Compose file of an API and its bank. What a run makes of it must be gone afterwards."""
    project.write("compose.yaml", STACK)
    project.write("app/service.py", Path(__file__).with_name("service.py").read_bytes())
    project.env |= {"IMAGE": lab_image(), OWNER_VARIABLE: (owner := uuid.uuid4().hex)}
    project.labelled = {"label": f"{OWNER_LABEL}={owner}"}
    yield project
    api, its = engine.connect(), project.labelled
    assert api.containers(all=True, filters=its) == []
    assert not api.volumes(filters=its)["Volumes"]
    assert api.networks(filters=its) == []
