"""Pinned wheels and programs. The host fetches them, since only it may trust its proxy's certificates."""

import asyncio
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from cyberlab.lab.images import host
from cyberlab.lab.images.progress import StepFailed, step
from cyberlab.model.errors import CouldNotRun
from cyberlab.system import bundled, checksums

WHEEL_LOCK = bundled.IMAGES / "requirements.lock"
PROGRAM_LOCK = bundled.IMAGES / "programs.lock"
HOST_PROGRAM_LOCK = bundled.IMAGES / "host-programs.lock"
INSTALL_RATTLER = host.pip_install("py-rattler>=0.30")

_PYTHON, _GLIBC_MINOR = "3.13", 41  # those of the base image
_CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


class Package(NamedTuple):
    """A file of conda-forge, and the programs wanted from it."""

    path: str
    sha256: str
    programs: list[str]


def wheels(machine: str) -> list[Path]:
    """Without pip this returns no wheels, and the image's build downloads them itself."""
    pip = [sys.executable, "-m", "pip"] if find_spec("pip") else ["pip3"] if shutil.which("pip3") else None
    if pip is None:
        return []
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, _GLIBC_MINOR + 1))]
    options = ["--require-hashes", "--no-deps", "--only-binary=:all:", f"--python-version={_PYTHON}"]
    options += [f"--platform={tag}_{machine}" for tag in reversed(tags)]

    def download(folder: Path) -> None:
        with step("Downloading the locked wheels") as say:
            if not host.succeeds([*pip, "download", *options, "-r", WHEEL_LOCK, "--dest", folder], say):
                raise StepFailed("pip could not download the image's wheels:")

    return sorted(host.cached(f"wheels-{machine}-{checksums.of_file(WHEEL_LOCK)[:16]}", download).iterdir())


def cluster_programs(machine: str) -> list[Path]:
    if not (packages := _pinned(PROGRAM_LOCK, machine)):
        raise CouldNotRun(
            f"the cluster image cannot be built for {machine}: {PROGRAM_LOCK} pins nothing for it"
        )
    return [program for package in packages for program in programs_of(package)]


def host_programs(system: str, machine: str) -> list[Path]:
    """Return the programs that the rollback lab needs on the host. conda-forge lacks Alertmanager."""
    if system != "Linux" or not (packages := _pinned(HOST_PROGRAM_LOCK, machine)):
        raise CouldNotRun(
            f"no programs are pinned for {system} on {machine}; put etcd, kube-apiserver, "
            "kube-controller-manager, kubectl and prometheus on PATH yourself"
        )
    return [*(program for package in packages for program in programs_of(package)), *cluster_programs(machine)]


def _pinned(lock: Path, machine: str) -> list[Package]:
    lines = (line.split() for line in lock.read_text().splitlines() if not line.startswith("#"))
    packages = [Package(path, sha256, names) for path, sha256, *names in lines]
    return [each for each in packages if each.path.startswith(f"{_CONDA_PLATFORMS.get(machine)}/")]


def programs_of(package: Package) -> list[Path]:
    def download(folder: Path) -> None:
        if not find_spec("rattler"):
            raise CouldNotRun(f"py-rattler is needed to fetch {package.path}. To install it: {INSTALL_RATTLER}")
        with step(f"Downloading {package.path}"), tempfile.TemporaryDirectory(dir=folder) as scratch:
            unpacked = _unpack(package, Path(scratch))
            for name in package.programs:
                (unpacked / "bin" / name).resolve().rename(folder / name)

    folder = host.cached(f"conda-{package.sha256[:16]}", download)
    return [folder / name for name in package.programs]


def _unpack(package: Package, scratch: Path) -> Path:
    from rattler import Channel, Client, package_streaming

    archive, url = scratch / Path(package.path).name, Channel("conda-forge").base_url + package.path
    try:
        asyncio.run(package_streaming.download_to_path(Client(), url, archive))
    except Exception as error:  # its errors share no narrower class
        raise CouldNotRun(f"cannot download {package.path} from conda-forge: {error}") from None
    if (found := checksums.of_file(archive)) != package.sha256:
        raise CouldNotRun(f"{package.path} has the SHA-256 {found}, not the pinned {package.sha256}")
    package_streaming.extract(archive, scratch / "unpacked")
    return scratch / "unpacked"
