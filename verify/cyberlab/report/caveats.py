"""What a run does not prove. Some of that holds for every run, and its lab declares more."""

from collections.abc import Iterator, Mapping
from typing import Any

from cyberlab.evidence.manifest import Manifest

ALWAYS = (
    "This is a lab. It says nothing of production's data, scale or configuration.",
    "A signature shows who signed this evidence, and that it is unchanged. Whoever holds the signing key "
    "could forge it.",
)


def of_run(manifest: Manifest, source_tree: Mapping[str, Any], faults: int) -> Iterator[str]:
    if faults:
        yield "Only the faults shown here were tried, each at one point. `cyberlab explore` tries the others."
    else:
        yield "No fault fired on any link, so the run says nothing of lost, late or repeated messages."
    if manifest.tags:
        yield f"Only the tasks tagged {' or '.join(manifest.tags)} ran."
    if manifest.extra_vars:
        yield f"The command line set {', '.join(manifest.extra_vars)}, to values that are not recorded."
    yield from manifest.caveats
    if manifest.ran_on.get("connection") == "local":
        yield "The services ran as plain processes, and this run made no container for them."
    if source_tree["git_dirty"]:
        yield "The source had uncommitted changes, so its commit alone does not say what ran."
    elif source_tree["origin"] != "git":
        yield "The source was not a git checkout. Its files are hashed, but no commit was checked."
    yield from ALWAYS
