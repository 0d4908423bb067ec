"""The services' images. Compose builds them under names of the lab's own, so the team's tags never move."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from docker import APIClient
from docker.errors import NotFound

from cyberlab.lab.compose import keys, program
from cyberlab.lab.compose.project import Project
from cyberlab.lab.images import dockerfiles, engine, host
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
    with host.locked(f"compose-{_digest(project.files[0])}"), engine.attempt("find the services' images"):
        for earlier, images in _OBTAINED:
            if (earlier.files, earlier.services) == (project.files, project.services):
                return images
        if project.warning:
            print(f"warning: {project.warning}", file=sys.stderr)
        builds = _Builds(project)
        names = {name: builds.image_of(name) for name in project.services}
        missing = {
            name: {"image": image, **_platform(project, name)}
            for name, image in names.items()
            if image not in builds.tags.values() and not _inspect(api, image)
        }
        for name in missing:
            if project.services[name].pull_policy == "never":
                raise CouldNotRun(f"the engine lacks the image of {name}, and its `pull_policy` is `never`")
        if missing:
            _run_compose("pull", [*missing], missing, project)
        builds.run()
        images = {}
        for name, image in names.items():
            if not (found := _inspect(api, image)):
                raise CouldNotRun(f"Compose did not leave the image of {name} on this engine")
            images[name] = found
        _OBTAINED.append((project, images))
        return images


class _Builds:
    """The builds that a lab needs, also of a service that only provides a base image and never starts.

    Where a Dockerfile names another service's image, a copy of it names the lab's build instead. The team's
    tag may be missing, or hold older code.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        buildable = {name: entry for name, entry in project.entries.items() if entry.get("build")}
        self.tags = {name: _tag(project, name) for name in buildable}
        self._makers = {
            dockerfiles.full_name(image): name
            for name, entry in buildable.items()
            for image in (entry.get("image") or f"{project.name}-{name}", *entry["build"].get("tags", ()))
        }
        self._needs: dict[str, set[str]] = {}
        self._rewritten: dict[str, str] = {}

    def image_of(self, service: str) -> str:
        image = str(self._project.services[service].image)
        if maker := service if service in self.tags else self._makers.get(dockerfiles.full_name(image)):
            self._add(maker)
        return self.tags[maker] if maker else image

    def run(self) -> None:
        order = TopologicalSorter(self._needs)
        try:
            order.prepare()
        except CycleError as cycle:
            names = " -> ".join(cycle.args[1])
            raise CouldNotRun(f"these services are each built on the other's image: {names}") from None
        with tempfile.TemporaryDirectory() as folder:
            services = {name: self._entry(name, Path(folder)) for name in self._needs}
            while ready := order.get_ready():
                _run_compose("build", ready, services, self._project)
                order.done(*ready)

    def _add(self, name: str) -> None:
        if name in self._needs:
            return
        build = (entry := self._project.entries[name])["build"]
        if reason := dict(keys.refusals(entry)).get("build"):
            raise CouldNotRun(f"the lab refuses `build` of the service {name}: {reason}")
        contexts = build.get("additional_contexts", {})
        needs = self._needs[name] = {
            each.removeprefix("service:") for each in contexts.values() if each.startswith("service:")
        }
        given = {*map(dockerfiles.full_name, contexts)}

        def replacement(image: str) -> str | None:
            if (maker := self._makers.get(image, name)) == name or image in given:
                return None
            needs.add(maker)
            return self.tags[maker]

        text = build.get("dockerfile_inline") or _text_of(_dockerfile(build))
        if (changed := dockerfiles.with_images(text, build.get("args", {}), replacement)) != text:
            self._rewritten[name] = changed
        for maker in needs:
            self._add(maker)

    def _entry(self, name: str, folder: Path) -> dict[str, Any]:
        build = {k: v for k, v in self._project.entries[name]["build"].items() if k not in _NOT_FOR_THE_LAB}
        if name in self._rewritten and build.get("dockerfile_inline"):
            build["dockerfile_inline"] = self._rewritten[name]
        elif name in self._rewritten:
            (copy := folder / f"{_digest(name)}.Dockerfile").write_bytes(os.fsencode(self._rewritten[name]))
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{_dockerfile(build)}.dockerignore", f"{copy}.dockerignore")
            build["dockerfile"] = str(copy)
        return {"image": self.tags[name], "build": build, **_platform(self._project, name)}


def _dockerfile(build: Mapping[str, Any]) -> Path:
    return Path(build.get("context", "."), build.get("dockerfile", "Dockerfile"))


def _text_of(dockerfile: Path) -> str:
    """One in a remote context cannot be read here. If a local one is missing, Compose says so."""
    try:
        return os.fsdecode(dockerfile.read_bytes())
    except OSError:
        return ""


def _tag(project: Project, name: str) -> str:
    return (
        f"cyberlab-compose/{re.sub('[^a-z0-9]', '', name.lower()) or 'service'}:{_digest(project.files, name)}"
    )


def _platform(project: Project, name: str) -> dict[str, str]:
    return {"platform": platform} if (platform := project.entries[name].get("platform")) else {}


def _run_compose(verb: str, names: Sequence[str], services: Mapping[str, Any], project: Project) -> None:
    secrets = {
        name: {"file": secret.file} if secret.file else {"environment": secret.environment}
        for name, secret in project.secrets.items()
        if secret.file or secret.environment
    }
    document = msgspec.json.encode({"services": services, "secrets": secrets}).replace(b"$", b"$$")
    project.teach(masker := Masker())
    place = ["--project-name", "cyberlab", "--project-directory", str(project.files[0].parent)]
    with step(f"{verb.title()}ing {', '.join(names)}") as say, tempfile.TemporaryFile() as given:
        given.write(document)
        given.seek(0)
        command = [*program.command(), *place, "--file", "-", verb, "--", *names]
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
