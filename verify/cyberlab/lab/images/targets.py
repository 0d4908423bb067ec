"""The recipes of the bundled Dockerfile's stages, and of a lab's own Dockerfile."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from cyberguard import chain
from cyberlab.lab.images import downloads, seal
from cyberlab.lab.images.recipe import Recipe
from cyberlab.model.errors import CouldNotRun
from cyberlab.system import bundled, folders

TAGS = {"lab": "cyberguard/lab:local", "cluster": "cyberguard/cluster:local"}
USER = "10001:10001"

_COMMIT = "CYBERGUARD_SOURCE_COMMIT"
_SEALING = f'\nUSER root\nRUN ["/usr/bin/python3", "/usr/local/lib/seal.py"]\nUSER {USER}\n'


def bundled_target(target: str, packages: Sequence[str] = ()) -> Recipe:
    """Debian's `packages` lie below the source, so that a change of source does not install them again."""
    text = (bundled.IMAGES / "Dockerfile").read_text()
    stages = {found[1]: found[0] for found in re.finditer(r"(?ms)^FROM \S+ AS (\S+)$.*?(?=^FROM |\Z)", text)}
    lab_runtime = Recipe(
        "lab-runtime",
        stages["lab-runtime"],
        {},
        {
            "images/requirements.lock": downloads.WHEEL_LOCK,
            "verify/cyberlab/lab/images/seal.py": Path(seal.__file__),
        },
        lambda machine: _named("images/wheels", downloads.wheels(machine)),
    )
    lab = Recipe(
        "lab",
        stages["lab"],
        {"lab-runtime": lab_runtime},
        _tree("services/cyberguard", Path(chain.__file__).parent) | _tree("verify/cyberlab", bundled.PACKAGE),
        lambda _: _tree("playbooks", bundled.PLAYBOOKS),  # for Compose; `run` brings the ones it needs
        {_COMMIT: os.environ.get(_COMMIT, "")},
        TAGS["lab"],
    )
    cluster_runtime = Recipe(
        "cluster-runtime",
        stages["cluster-runtime"],
        {"lab-runtime": lab_runtime},
        {"images/programs.lock": downloads.PROGRAM_LOCK},
        lambda machine: _named("images/programs", downloads.cluster_programs(machine)),
    )
    if packages:
        runtime = Recipe(
            "packages-runtime",
            stages["packages-runtime"],
            {"lab-runtime": lab_runtime if target == "lab" else cluster_runtime},
            {},
            arguments={"PACKAGES": " ".join(packages)},
            hint="A service's `packages` must be names in Debian 13.",
        )
        parents = {"packages-runtime": runtime, "lab": lab}
        return Recipe("packages", stages["packages"], parents, {})
    if target == "lab":
        return lab
    parents = {"cluster-runtime": cluster_runtime, "lab": lab}
    return Recipe("cluster", stages["cluster"], parents, {}, tag=TAGS["cluster"])


def extended(target: str, dockerfile: Path, packages: Sequence[str] = ()) -> Recipe:
    """The build context is the Dockerfile's folder."""
    text, tag = dockerfile.read_text("utf-8-sig", "surrogateescape"), TAGS[target]
    if not re.search(rf"(?im)^\s*(FROM|ARG)\s.*{tag}", text):
        raise CouldNotRun(f"{dockerfile} must extend the lab's image: start its last stage with `FROM {tag}`")
    copies = re.search(r"(?im)^\s*(COPY|ADD)\s", text)
    return Recipe(
        dockerfile.name,
        text + _SEALING,
        {tag: bundled_target(target, packages)},
        _context(dockerfile.parent) if copies else {},
        hint="" if re.search(r"(?im)^\s*USER\s", text) else "To install programs, put `USER root` before them.",
    )


def _context(folder: Path) -> dict[str, Path]:
    from docker.utils.build import PatternMatcher

    ignore = folder / ".dockerignore"
    lines = ignore.read_text("utf-8-sig", "surrogateescape").splitlines() if ignore.is_file() else []
    ignored = PatternMatcher([line for line in lines if not line.startswith("#")])
    files = {path.relative_to(folder).as_posix(): path for path in folders.files_in(folder)}
    return {name: path for name, path in files.items() if not ignored.matches(name)}  # type: ignore[arg-type]


def _tree(name: str, root: Path) -> dict[str, Path]:
    """An installed package holds the bundled data too, which has a place of its own in the image."""
    data = None if root == bundled.PLAYBOOKS or bundled.CHECKOUT else bundled.ROOT
    paths = (path for path in folders.files_in(root) if not (data and path.is_relative_to(data)))
    return {f"{name}/{path.relative_to(root).as_posix()}": path for path in paths}


def _named(folder: str, paths: Iterable[Path]) -> dict[str, Path]:
    return {f"{folder}/{path.name}": path for path in paths}
