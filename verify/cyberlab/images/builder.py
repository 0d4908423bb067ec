"""Finds the image of a recipe by its label, or builds it. Tags are for people: any checkout may move them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from docker import APIClient

from cyberlab.images import archive, base, engine, host
from cyberlab.images.progress import Say, StepFailed, step
from cyberlab.images.recipe import BASE, Recipe

FINGERPRINT = "cyberguard-lab.fingerprint"
BASE_ID = "cyberguard-lab.base"

_DOCKERFILE = ".cyberlab.Dockerfile"


class Image(NamedTuple):
    id: str
    base_id: str


def find(api: APIClient, recipe: Recipe) -> Image | None:
    """What others build on an image inherits its labels, so the oldest one on the newest base is ours."""
    found = api.images(filters={"label": f"{FINGERPRINT}={recipe.fingerprint}"}, all=True)
    ids = {each["Id"] for each in found}
    own = [each for each in found if each.get("ParentId") not in ids]
    newest = max(own, key=lambda each: each["Created"], default=None)
    return Image(newest["Id"], newest["Labels"][BASE_ID]) if newest else None


def ensure(api: APIClient, recipe: Recipe, base_id: str | None = None) -> Image:
    """With `base_id`, an image that stands on another base will not do."""

    def usable() -> Image | None:
        image = find(api, recipe)
        return image if image and base_id in (None, image.base_id) else None

    with engine.attempt(f"build {recipe.name}"):
        if image := usable():
            return image
        with host.alone(f"image-{recipe.fingerprint[:12]}"):
            return usable() or build(api, recipe, base_id)


def build(api: APIClient, recipe: Recipe, base_id: str | None = None) -> Image:
    parents = {word: ensure(api, parent, base_id) for word, parent in recipe.parents.items()}
    if not parents:
        base_id = base_id or base.obtain(api).id
        parents = {BASE: Image(base_id, base_id)}
    base_id = next(iter(parents.values())).base_id
    text = (
        _pinned(recipe.dockerfile, parents)
        + f"\nLABEL {FINGERPRINT}={recipe.fingerprint} {BASE_ID}={base_id}\n"
    )
    files = {**recipe.files, **recipe.extras(api.info()["Architecture"])}
    with step(f"Building {recipe.name}") as say:
        built = _run(api, recipe, {**files, _DOCKERFILE: text.encode(errors="surrogateescape")}, say)
    return Image(built, base_id)


def _pinned(dockerfile: str, parents: Mapping[str, Image]) -> str:
    for word, image in parents.items():
        place = rf"(?im)(^\s*FROM\s+(?:--\S+\s+)?|--from=|^\s*ARG\s+\w+=\"?){re.escape(word)}(?=[\s\"])"
        dockerfile = re.sub(place, rf"\g<1>{image.id}", dockerfile)
    return dockerfile


def _run(api: APIClient, recipe: Recipe, context: archive.Files, say: Say) -> str:
    built = ""
    with archive.packed(context) as packed:
        for event in api.build(
            fileobj=packed,
            custom_context=True,
            dockerfile=_DOCKERFILE,
            tag=recipe.tag,
            buildargs=dict(recipe.arguments),
            network_mode="host",
            rm=True,
            forcerm=True,
            decode=True,
        ):
            say(event.get("stream", "") + event.get("error", ""))
            built = event.get("aux", {}).get("ID", built)
            if "error" in event:
                raise StepFailed(f"{recipe.name} did not build:", recipe.hint)
    if not built:
        raise StepFailed(f"the engine broke off the build of {recipe.name}:")
    return built
