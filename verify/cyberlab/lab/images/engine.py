"""Connects to the Docker engine, and explains a failure to."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import docker
from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException

from cyberlab.model.errors import CouldNotRun

_TIMEOUT = 120
_AS_PODMAN_SAYS = {"amd64": "x86_64", "arm64": "aarch64"}


class NoEngine(CouldNotRun):
    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}. To fix it: {remedy}\nWith -c local, only Compose labs need Docker.")
        self.problem = problem
        self.remedy = remedy


def connect() -> docker.APIClient:
    try:
        return docker.from_env(timeout=_TIMEOUT).api
    except (DockerException, OSError, ImportError, ValueError) as error:
        raise _explain(error) from None


def machine(api: docker.APIClient) -> str:
    """Return the engine's architecture, such as `x86_64`. It may differ from this computer's."""
    name = str(api.info()["Architecture"])
    return _AS_PODMAN_SAYS.get(name, name)


def lacking_limits(api: docker.APIClient) -> tuple[str, str] | None:
    """Name the problem and its remedy. A rootless engine without cgroups drops limits with no warning."""
    info = api.info()
    if info.get("MemoryLimit") and info.get("PidsLimit") and info.get("CgroupDriver") != "none":
        return None
    is_rootless = any("rootless" in option for option in info.get("SecurityOptions") or ())
    return "the engine cannot limit a container's memory and processes", (
        "run the rootless engine under systemd with cgroup v2, and delegate `memory` and `pids` to your user"
        if is_rootless
        else "boot with the kernel options cgroup_enable=memory systemd.unified_cgroup_hierarchy=1"
    )


def require_limits(api: docker.APIClient) -> None:
    with attempt("describe itself"):
        if lack := lacking_limits(api):
            raise NoEngine(*lack)


@contextmanager
def attempt(to: str) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise CouldNotRun(f"Docker refused to {to}: {error.explanation or error}") from None
    except StoreError as error:  # every build asks the store for all that it holds
        raise CouldNotRun(
            f"cannot {to}, since Docker's credential store does not work: {error}\n"
            "To fix it: repair the store, or take `credsStore` out of Docker's config.json"
        ) from None
    except (DockerException, OSError) as error:
        raise CouldNotRun(f"Docker failed to {to}: {_root_cause(error)}") from None


def _explain(error: Exception) -> NoEngine:
    cause, host = _root_cause(error), os.environ.get("DOCKER_HOST")
    where = f" at {host}" if host else ""
    linux = sys.platform == "linux"
    if isinstance(cause, NameError) and cause.name == "SSHHTTPAdapter":  # docker-py has found no paramiko
        return NoEngine(
            f"the Docker engine{where} is behind ssh://, which the lab does not support",
            "ssh -fNL /tmp/docker.sock:/var/run/docker.sock HOST && export DOCKER_HOST=unix:///tmp/docker.sock",
        )
    if isinstance(cause, PermissionError):
        return NoEngine(
            f"you are not allowed to use the Docker engine{where}",
            'sudo usermod -aG docker "$USER", and log in again',
        )
    if not isinstance(cause, FileNotFoundError | ConnectionRefusedError):
        return NoEngine(
            f"the Docker engine{where} cannot be used: {cause}", "check DOCKER_HOST and `docker info`"
        )
    if not shutil.which("docker"):
        return NoEngine(
            f"Docker is not installed, and no engine answers{where}",
            "sudo apt-get install docker.io" if linux else "brew install --cask docker-desktop",
        )
    start = "sudo systemctl start docker" if linux else "open -a Docker"
    return NoEngine(
        f"the Docker engine{where} is not running", start + (", or unset DOCKER_HOST" if host else "")
    )


def _root_cause(error: BaseException) -> BaseException:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error
