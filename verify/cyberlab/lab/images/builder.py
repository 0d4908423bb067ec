"""Finds the image of a recipe by its label, or builds it. Tags are for people: any checkout may move them."""

from collections.abc import Mapping
from typing import NamedTuple

from docker import APIClient

from cyberlab.lab.images import archive, base, dockerfiles, engine, host
from cyberlab.lab.images.progress import Say, StepFailed, step
from cyberlab.lab.images.recipe import BASE, Recipe

FINGERPRINT = "cyberguard-lab.fingerprint"
BASE_ID = "cyberguard-lab.base"

_DOCKERFILE = ".cyberlab.Dockerfile"


class Image(NamedTuple):
    id: str
    base_id: str


def find(api: APIClient, recipe: Recipe, base_id: str | None = None) -> Image | None:
    """Find its image on that base, or else on the latest. An image built on it inherits its labels."""
    labels = [f"{FINGERPRINT}={recipe.fingerprint}", f"{BASE_ID}={base_id}" if base_id else BASE_ID]
    found = api.images(filters={"label": labels}, all=True)
    ids = {each["Id"] for each in found}
    first_on_each_base: dict[str, str] = {}
    for each in sorted(found, key=lambda each: (each["Created"], each["Size"])):
        if each.get("ParentId") not in ids:
            first_on_each_base.setdefault(each["Labels"][BASE_ID], each["Id"])
    return next((Image(image, on) for on, image in reversed(first_on_each_base.items())), None)


def ensure(api: APIClient, recipe: Recipe, base_id: str | None = None, *, again: bool = False) -> Image:
    """`again` builds the last stage in any case, which brings its extras and its tag up to date."""
    with engine.attempt(f"build {recipe.name}"):
        if not again and (image := find(api, recipe, base_id)):
            return image
        parents = {word: ensure(api, parent, base_id) for word, parent in recipe.parents.items()}
        if not parents:
            base_id = base_id or base.obtain(api).id
            parents = {BASE: Image(base_id, base_id)}
        with host.locked(recipe.name):
            return (None if again else find(api, recipe, base_id)) or _build(api, recipe, parents)


def _build(api: APIClient, recipe: Recipe, parents: Mapping[str, Image]) -> Image:
    base_id = next(iter(parents.values())).base_id
    label = f"\nLABEL {FINGERPRINT}={recipe.fingerprint} {BASE_ID}={base_id}\n"
    dockerfile = (_pinned(recipe.dockerfile, parents) + label).encode(errors="surrogateescape")
    context: archive.Files = {**recipe.files, **recipe.extras(engine.machine(api)), _DOCKERFILE: dockerfile}
    with step(f"Building {recipe.name}") as say:
        return Image(_run(api, recipe, context, base_id, say), base_id)


def _pinned(dockerfile: str, parents: Mapping[str, Image]) -> str:
    ids = {dockerfiles.full_name(word): image.id for word, image in parents.items()}
    return dockerfiles.with_images(dockerfile, {"BASE": BASE}, ids.get)


def _run(api: APIClient, recipe: Recipe, context: archive.Files, base_id: str, say: Say) -> str:
    built = ""
    with archive.packed(context) as packed:
        for event in api.build(
            fileobj=packed,
            custom_context=True,
            dockerfile=_DOCKERFILE,
            tag=recipe.tag,
            buildargs={**recipe.arguments, "CYBERGUARD_BASE_IMAGE": base_id},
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
        raise StepFailed(f"the engine stopped building {recipe.name} without an error:")
    return built
