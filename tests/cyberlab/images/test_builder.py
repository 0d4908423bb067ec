"""Recipes here start from nothing, so that each build takes a moment."""

import io
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from cyberlab.lab.images import builder, engine
from cyberlab.lab.images.recipe import Recipe
from cyberlab.model.errors import CouldNotRun

pytestmark = [pytest.mark.docker, pytest.mark.slow]


@pytest.fixture
def api():
    return engine.connect()


@pytest.fixture
def recipe(api, tmp_path):
    made = []

    def make(content):
        (tmp_path / "file").write_text(content)
        made.append(Recipe(name, f"FROM scratch\nCOPY file /{name}", {}, {"file": tmp_path / "file"}))
        return made[-1]

    name = f"test-{uuid.uuid4().hex[:12]}"
    yield make
    for each in made:
        while image := builder.find(api, each):
            api.remove_image(image.id)


def test_an_image_is_built_once_for_each_content_and_base(api, recipe, capsys):
    first = builder.ensure(api, recipe("one"), "base-1")
    assert builder.ensure(api, recipe("one")) == first
    assert capsys.readouterr().err.count("done in") == 1
    assert builder.ensure(api, recipe("one"), "base-2").id != first.id
    assert builder.ensure(api, recipe("two"), "base-1").id != first.id
    assert builder.find(api, recipe("one"), "base-1") == first


def test_builds_at_the_same_time_take_turns(recipe, capsys):
    wanted = recipe("one")
    with ThreadPoolExecutor() as threads:
        images = set(threads.map(lambda _: builder.ensure(engine.connect(), wanted, "base"), range(3)))
    assert len(images) == 1
    assert capsys.readouterr().err.count(f"Building {wanted.name} ...") == 1


def test_an_image_built_on_ours_is_not_mistaken_for_it(api, recipe):
    ours = builder.ensure(api, recipe("one"), "base")
    events = api.build(fileobj=io.BytesIO(f"FROM {ours.id}\nUSER root".encode()), rm=True, decode=True)
    (theirs,) = [event["aux"]["ID"] for event in events if "aux" in event]
    try:
        assert builder.find(api, recipe("one")) == ours
    finally:
        api.remove_image(theirs, noprune=True)


@pytest.mark.filterwarnings("ignore:docker-credential-gone not installed")
def test_a_credential_store_that_does_not_work_is_named(recipe, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"credsStore": "gone"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with pytest.raises(CouldNotRun, match=r"(?s)docker-credential-gone.*credsStore"):
        builder.ensure(engine.connect(), recipe("one"), "base")
