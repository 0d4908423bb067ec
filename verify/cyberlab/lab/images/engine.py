"""The way to the Docker engine, and what to say when there is none."""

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


class NoEngine(CouldNotRun):
    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}. To mend it: {remedy}\nWith -c local, a lab runs without Docker.")
        self.problem = problem
        self.remedy = remedy


def connect() -> docker.APIClient:
    try:
        return docker.from_env(timeout=_TIMEOUT).api
    except (DockerException, OSError, ImportError, ValueError) as error:
        raise _explain(error) from None


def machine(api: docker.APIClient) -> str:
    """The engine's, such as `x86_64`, which need not be this computer's."""
    return str(api.info()["Architecture"])


@contextmanager
def attempt(to: str) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise CouldNotRun(f"Docker refused to {to}: {error.explanation or error}") from None
    except StoreError as error:  # every build asks the store for all that it holds
        raise CouldNotRun(
            f"cannot {to}, since Docker's credential store does not work: {error}\n"
            "To mend it: repair the store, or take `credsStore` out of Docker's config.json"
        ) from None
    except (DockerException, OSError) as error:
        raise CouldNotRun(f"Docker failed to {to}: {_root_cause(error)}") from None


def _explain(error: Exception) -> NoEngine:
    cause, host = _root_cause(error), os.environ.get("DOCKER_HOST")
    where = f" at {host}" if host else ""
    linux = sys.platform == "linux"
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
