"""A service that is built on another's image gets the one that the lab has just built."""

import io
import uuid

import pytest
from docker.auth import INDEX_NAME

from cyberlab.lab.compose import images
from cyberlab.lab.compose.project import resolve
from cyberlab.lab.images import dockerfiles, engine

DOCKERFILES = {
    "a base": ("FROM shop/base\n", {}, "FROM NEW\n"),
    "spelled out": (f"from --platform=a {INDEX_NAME}/shop/base:latest as b", {}, "from --platform=a NEW as b"),
    "a continued line": ("FROM \\\r\n  shop/base\r\n", {}, "FROM \\\r\n  NEW\r\n"),
    "after a byte order mark": ("\ufeffFROM shop/base", {}, "\ufeffFROM NEW"),
    "a default": ('ARG B="shop/base"\nFROM $B\n', {}, 'ARG B="shop/base"\nFROM NEW\n'),
    "an argument": ("ARG B=x\nFROM shop/${B}:${T:-latest}", {"B": "base"}, "ARG B=x\nFROM NEW"),
    "a copy": ("FROM x\nCOPY --from=shop/base /a /a", {}, "FROM x\nCOPY --from=NEW /a /a"),
    "a mount": ("FROM x\nRUN --mount=from=base,target=/a ls", {}, "FROM x\nRUN --mount=from=NEW,target=/a ls"),
    "a here-document": (
        "RUN a <<'E'\nfrom base import b\nE\nFROM base",
        {},
        "RUN a <<'E'\nfrom base import b\nE\nFROM NEW",
    ),
    "a shift": ("RUN echo $((1<<n))\nFROM base", {}, "RUN echo $((1<<n))\nFROM NEW"),
    "another tag": ("FROM shop/base:1", {}, None),
    "a stage of that name": ("FROM x AS base\nFROM base\nCOPY --from=base /a /a", {}, None),
    "a comment or a command": ("# FROM base\nFROM x\nRUN echo \\\n FROM base --from=base", {}, None),
}


@pytest.mark.parametrize(("text", "args", "expected"), DOCKERFILES.values(), ids=DOCKERFILES)
def test_only_the_images_that_a_dockerfile_draws_on_are_replaced(text, args, expected):
    ours = {"shop/base:latest": "NEW", "base:latest": "NEW"}
    assert dockerfiles.with_images(text, args, ours.get) == (expected or text)


@pytest.mark.docker
@pytest.mark.slow
def test_the_teams_old_tag_is_neither_used_nor_moved(project):
    api, tag = engine.connect(), f"cyberlab-test-{uuid.uuid4().hex[:12]}"
    project.write("base/Dockerfile", "FROM scratch\nLABEL base=new\n")
    project.write("app/Dockerfile", f"FROM {tag}\nLABEL app=new\n")
    compose = f"""
        services:
          app: {{build: app}}
          base: {{build: base, image: {tag}, scale: 0}}
          worker: {{image: "{tag}:latest"}}
        """
    list(api.build(fileobj=io.BytesIO(b"FROM scratch\nLABEL base=old"), tag=tag, rm=True))
    built = {}
    try:
        built = images.obtain(api, resolve([project.write("compose.yaml", compose)]))
        labels = {name: image.config["Labels"] for name, image in built.items()}
        assert [(each.get("base"), each.get("app")) for each in labels.values()] == [
            ("new", "new"),
            ("new", None),
        ]
        assert api.inspect_image(tag)["Config"]["Labels"]["base"] == "old"
    finally:
        own = [name for image in built.values() for name in api.inspect_image(image.id)["RepoTags"]]
        for name in [*(name for name in own if name.startswith("cyberlab-compose/")), tag]:
            api.remove_image(name)
