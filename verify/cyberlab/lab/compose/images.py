"""The services' images. Compose builds them under names of the lab's own, so the team's tags never move."""

import hashlib
import re
import tempfile
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from docker import APIClient
from docker.errors import NotFound

from cyberlab.lab.compose import program
from cyberlab.lab.compose.project import Project
from cyberlab.lab.images import engine, host
from cyberlab.lab.images.progress import StepFailed, step
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.masking import Masker

_NOT_FOR_THE_LAB = ("tags", "cache_to", "platforms")


class Image(NamedTuple):
    id: str
    config: Mapping[str, Any]
    """As `docker image inspect` has it."""


_OBTAINED: list[tuple[Project, dict[str, Image]]] = []
"""Every lab of one command runs the same images, even if their source changes meanwhile."""


def obtain(api: APIClient, project: Project) -> dict[str, Image]:
    """Build what has a `build`, and pull what the engine lacks."""
    with host.alone(f"compose-{_digest(project.files[0])}"), engine.attempt("find the services' images"):
        for earlier, images in _OBTAINED:
            if (earlier.files, earlier.services) == (project.files, project.services):
                return images
        builds = {name: _build(project, name) for name, each in project.services.items() if each.build}
        built = {project.services[name].image: build["image"] for name, build in builds.items()}
        names = {
            name: builds[name]["image"] if name in builds else built.get(service.image, str(service.image))
            for name, service in project.services.items()
        }
        missing = {
            name: {"image": image, **_platform(project, name)}
            for name, image in names.items()
            if image not in built.values() and name not in builds and not _inspect(api, image)
        }
        for name in missing:
            if project.services[name].pull_policy == "never":
                raise CouldNotRun(f"the engine lacks the image of {name}, and its `pull_policy` is `never`")
        _have_compose("pull", missing, project)
        _have_compose("build", builds, project)
        images = {}
        for name, image in names.items():
            if not (found := _inspect(api, image)):
                raise CouldNotRun(f"Compose did not leave the image of {name} on this engine")
            images[name] = found
        _OBTAINED.append((project, images))
        return images


def _build(project: Project, name: str) -> dict[str, Any]:
    build = {key: value for key, value in project.entries[name]["build"].items() if key not in _NOT_FOR_THE_LAB}
    tag = (
        f"cyberlab-compose/{re.sub('[^a-z0-9]', '', name.lower()) or 'service'}:{_digest(project.files, name)}"
    )
    return {"image": tag, "build": build, **_platform(project, name)}


def _platform(project: Project, name: str) -> dict[str, str]:
    return {"platform": platform} if (platform := project.services[name].platform) else {}


def _have_compose(verb: str, services: Mapping[str, Any], project: Project) -> None:
    if not services:
        return
    secrets = {
        name: {"file": secret.file} if secret.file else {"environment": secret.environment}
        for name, secret in project.secrets.items()
        if secret.file or secret.environment
    }
    document = msgspec.json.encode({"services": services, "secrets": secrets}).replace(b"$", b"$$")
    project.teach(masker := Masker())
    place = ["--project-name", "cyberlab", "--project-directory", str(project.files[0].parent)]
    with step(f"{verb.title()}ing {', '.join(services)}") as say, tempfile.TemporaryFile() as given:
        given.write(document)
        given.seek(0)
        command = [*program.command(), *place, "--file", "-", verb]
        if not host.succeeds(command, lambda line: say(masker.text(line)), given=given):
            raise StepFailed(f"Compose could not {verb} the images:")


def _inspect(api: APIClient, name: str) -> Image | None:
    try:
        found = api.inspect_image(name)  # type: ignore[no-untyped-call]
    except NotFound:
        return None
    return Image(found["Id"], found.get("Config") or {})


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
