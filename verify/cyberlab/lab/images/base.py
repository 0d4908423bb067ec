"""The base image: Debian's own, or where no registry answers, an equivalent that is made here."""

import shutil
import tempfile
from typing import NamedTuple

from docker import APIClient
from docker.errors import APIError

from cyberlab.lab.images import host
from cyberlab.lab.images.progress import Say, StepFailed, step

OFFICIAL = "debian:trixie-slim"
HOMEMADE = "cyberguard/base:trixie"
INSTALL_MMDEBSTRAP = "sudo apt-get install mmdebstrap debian-archive-keyring uidmap"

_MMDEBSTRAP = [
    "mmdebstrap",
    "--variant=minbase",
    "--format=tar",
    *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "info", "locale", "man")),
    "--dpkgopt=path-include=/usr/share/doc/*/copyright",
    "--dpkgopt=force-unsafe-io",
    # As in Debian's image, installing a package starts no daemon.
    r"""--customize-hook=f="$1/usr/sbin/policy-rc.d"; printf '#!/bin/sh\nexit 101\n' >"$f"; chmod 755 "$f";""",
    "trixie",
    "-",
]


class Base(NamedTuple):
    name: str
    id: str


def present(api: APIClient) -> Base | None:
    return _named(api, OFFICIAL) or _named(api, HOMEMADE)


def obtain(api: APIClient, *, fresh: bool = False) -> Base:
    with host.locked("base"):
        if not fresh and (base := present(api)):
            return base
        with step("Getting the base image") as say:
            name = OFFICIAL if _pulled(api, say) else _bootstrap(api, say)
            if not (base := _named(api, name)):
                raise StepFailed(f"the engine did not keep {name}:")
        return base


def _named(api: APIClient, name: str) -> Base | None:
    return next((Base(name, image["Id"]) for image in api.images(name)), None)


def _pulled(api: APIClient, say: Say) -> bool:
    try:
        for event in api.pull(OFFICIAL, stream=True, decode=True):
            say(event.get("error") or f"{event.get('status', '')} {event.get('progress', '')}")
            if "error" in event:
                return False
    except APIError as error:
        say(str(error.explanation))
        return False
    return True


def _bootstrap(api: APIClient, say: Say) -> str:
    problem = f"{OFFICIAL} cannot be pulled, and mmdebstrap"
    remedy = f"To fix it: make a registry reachable, or {INSTALL_MMDEBSTRAP}"
    if not shutil.which("mmdebstrap"):
        raise StepFailed(f"{problem}, which makes an equivalent, is not installed:", remedy)
    with tempfile.TemporaryFile() as root:
        if not host.succeeds(_MMDEBSTRAP, say, root):
            raise StepFailed(f"{problem} could not make an equivalent:", remedy)
        root.seek(0)
        repository, tag = HOMEMADE.split(":")
        api.import_image_from_data(root, repository, tag)
    return HOMEMADE
