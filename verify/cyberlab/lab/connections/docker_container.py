"""The supervisor's hardened container and its helpers, until the moment that nothing is left of them."""

import os
import uuid
from pathlib import Path
from typing import Any, NamedTuple

from docker import APIClient
from docker.types import Healthcheck, LogConfig, Mount

from cyberlab.lab.connections.base import OWNER_LABEL, OWNER_VARIABLE, Needs
from cyberlab.lab.connections.docker_watchdog import LABEL, Watchdog, remove, sweep
from cyberlab.lab.images import archive, engine, seal, targets
from cyberlab.model.errors import CouldNotRun

ARTIFACTS = "/artifacts"
FOLDERS = "/lab"
PYTHON = ("/opt/venv/bin/python", "-P", "-m")

_HELPER_TIMEOUT = 60
_AS_A_PROXY = {"net.ipv4.ip_forward": "0", "net.ipv4.ip_unprivileged_port_start": "0"}


class Limits(NamedTuple):
    tmp_mb: int
    memory_mb: int
    processes: int


_SMALL, _LARGE = Limits(128, 1024, 512), Limits(1024, 4096, 2048)


class Place(NamedTuple):
    network: str
    address: str


class Container:
    def __init__(self, api: APIClient, image: str, needs: Needs) -> None:
        self.name = f"cyberlab-{uuid.uuid4().hex[:16]}"
        self.api = api
        self.labels = {LABEL: self.name}
        if owner := os.environ.get(OWNER_VARIABLE):
            self.labels[OWNER_LABEL] = owner
        self.watchdog = Watchdog(self.name)
        self._image = image
        self._limits = _LARGE if needs.image == "cluster" or needs.packages or needs.compose else _SMALL
        self._groups = [str(seal.READERS)] * needs.traced

    def start(self, command: list[str], files: archive.Files, place: Place | None) -> Any:
        """Returns the socket that is attached to its standard streams.

        The supervisor is process 1. Docker's own init would hold the stream open to every service.
        """
        with engine.attempt("start the lab's container"):
            self.create(
                self.name,
                command,
                place,
                stdin_open=True,
                group_add=self._groups,
                sysctls=_AS_A_PROXY if place else None,
                tmpfs={"/tmp": f"rw,noexec,nosuid,nodev,mode=1777,size={self._limits.tmp_mb}m"},
                mounts=[Mount(path, None, labels=self.labels) for path in (ARTIFACTS, FOLDERS)],
                auto_remove=True,
            )
            if files:
                with archive.packed(files) as packed:
                    self.api.put_archive(self.name, FOLDERS, packed)
            socket = self.api.attach_socket(self.name, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            self.api.start(self.name)
        return socket

    def create(
        self,
        name: str,
        command: list[str],
        place: Place | None = None,
        *,
        user: str = targets.USER,
        hostname: str | None = None,
        stdin_open: bool = False,
        **changes: Any,
    ) -> None:
        """Make a container of the lab's image, hardened but for the `changes` to its host's configuration."""
        api, limits = self.api, self._limits
        hardening: dict[str, Any] = {
            "read_only": True,
            "network_mode": place.network if place else "none",
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "pids_limit": limits.processes,
            "mem_limit": f"{limits.memory_mb}m",
            "memswap_limit": f"{limits.memory_mb}m",
            "init": False,
            "log_config": LogConfig(type=LogConfig.types.NONE),  # the stream carries secrets
        }
        endpoints: Any = place and {place.network: api.create_endpoint_config(ipv4_address=place.address)}
        with self.watchdog.making(name):
            created = api.create_container(
                self._image,
                name=name,
                use_config_proxy=False,
                entrypoint=command,
                user=user,
                hostname=hostname,
                working_dir="/",
                stdin_open=stdin_open,  # without `detach`, the input closes when its one client goes
                healthcheck=Healthcheck(test=["NONE"]),
                labels=self.labels,
                host_config=api.create_host_config(**hardening | changes),
                networking_config=api.create_networking_config(endpoints) if endpoints else None,
            )
        if discarded := [warning for warning in created["Warnings"] or () if "discarded" in warning]:
            raise CouldNotRun(f"this engine cannot harden the container: {' '.join(discarded)}")

    def run_helper(self, to: str, command: list[str], **changes: Any) -> None:
        """Run a command as root, with only the capabilities in `cap_add`, in a container that ends with it."""
        name = f"{self.name}-helper-{uuid.uuid4().hex[:8]}"
        with engine.attempt(to):
            self.create(name, command, user="0", log_config=LogConfig(type=LogConfig.types.JSON), **changes)
            try:
                self.api.start(name)
                if self.api.wait(name, timeout=_HELPER_TIMEOUT)["StatusCode"]:
                    said = self.api.logs(name, tail=1).decode(errors="replace").strip()
                    raise CouldNotRun(f"cannot {to}: {said}")
            finally:
                remove(self.api, name)

    def copy_out(self, folder: str, destination: Path) -> None:
        with engine.attempt("copy the evidence out of the container"):
            chunks, _ = self.api.get_archive(self.name, folder)
            archive.unpack(chunks, destination)

    def remove(self) -> None:
        """If this fails, the watchdog tries again when the runner ends."""
        with engine.attempt(f"remove the container {self.name}"):
            sweep(self.api, self.name)
        self.watchdog.dismiss()
