from typing import Any

import jsonschema
import pytest
from click.testing import CliRunner

from cyberlab.cli import main
from cyberlab.playbook import discovery, document, schema, shapes
from cyberlab.playbook.source import Source
from cyberlab.system import bundled
from tests.cyberlab.playbook.test_mistakes import MISTAKES


def is_valid(kind, node):
    return jsonschema.Draft7Validator(schema.of(kind)).is_valid(shapes.read(Any, node, None))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["playbook", "lab", "tasks"])
def test_the_schema_accepts_every_bundled_file(kind):
    paths = {
        "playbook": list(discovery.bundled_playbooks().values()),
        "lab": list(bundled.LABS.glob("*.yaml")),
        "tasks": list((bundled.PLAYBOOKS / "tasks").rglob("*.yaml")),
    }[kind]

    jsonschema.Draft7Validator.check_schema(schema.of(kind))
    assert paths
    assert [path.name for path in paths if not is_valid(kind, document.read(path))] == []


@pytest.mark.parametrize(
    "mistake",
    [
        "hosts",
        "uri",
        "url",
        "reloaded",
        "a missing dash",
        "no lab",
        "a unit",
        "a negative number",
        "body for json",
    ],
)
def test_the_schema_refuses_what_the_loader_refuses(tmp_path, mistake):
    assert not is_valid("playbook", document.parse(Source(tmp_path, MISTAKES[mistake][0].encode())))


def test_list_names_playbooks_that_run_can_find():
    output = CliRunner().invoke(main, ["list", "identity/"], catch_exceptions=False).output
    names = [line for line in output.splitlines() if not line.startswith(" ")]

    assert "identity/lost-reply\n  A lost reply never disables twice\n" in output
    assert discovery.find(names) == discovery.find(["identity"])
