"""One hardened container, from its creation to the moment that nothing is left of it."""

import os
import uuid
from pathlib import Path
from typing import Any, NamedTuple

from docker import APIClient
from docker.types import Healthcheck, LogConfig, Mount

from cyberlab.lab.connections.base import OWNER_LABEL, OWNER_VARIABLE, Needs
from cyberlab.lab.connections.docker_watchdog import Watchdog, remove
from cyberlab.lab.images import archive, engine, seal, targets
from cyberlab.model.errors import CouldNotRun

ARTIFACTS = "/artifacts"
FOLDERS = "/lab"
LABEL = "cyberguard-lab.container"


class Limits(NamedTuple):
    tmp_mb: int
    memory_mb: int
    processes: int


_SMALL, _LARGE = Limits(128, 1024, 512), Limits(1024, 4096, 2048)


class Container:
    def __init__(self, api: APIClient, needs: Needs) -> None:
        self.name = f"cyberlab-{uuid.uuid4().hex[:16]}"
        self._api = api
        self._limits = _LARGE if needs.image == "cluster" or needs.packages else _SMALL
        self._groups = [str(seal.READERS)] * needs.traced
        self._watchdog = Watchdog(self.name)

    def start(self, image: str, command: list[str], files: archive.Files) -> Any:
        """Returns the socket that is attached to its standard streams."""
        with engine.attempt("start the lab's container"):
            warnings = self._create(image, command)
            self._watchdog.created()
            if discarded := [warning for warning in warnings if "discarded" in warning]:
                raise CouldNotRun(f"this engine cannot harden the container: {' '.join(discarded)}")
            if files:
                with archive.packed(files) as packed:
                    self._api.put_archive(self.name, FOLDERS, packed)
            socket = self._api.attach_socket(self.name, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            self._api.start(self.name)
        return socket

    def copy_out(self, folder: str, destination: Path) -> None:
        with engine.attempt("copy the evidence out of the container"):
            chunks, _ = self._api.get_archive(self.name, folder)
            archive.unpack(chunks, destination)

    def remove(self) -> None:
        """If this fails, the watchdog tries again when the runner ends."""
        with engine.attempt(f"remove the container {self.name}"):
            remove(self._api, self.name)
        self._watchdog.dismiss()

    def _create(self, image: str, command: list[str]) -> list[str]:
        """The supervisor is process 1. Docker's own init would hold the stream open to every service."""
        limits, labels = self._limits, {LABEL: self.name}
        if owner := os.environ.get(OWNER_VARIABLE):
            labels[OWNER_LABEL] = owner
        hardening = self._api.create_host_config(
            read_only=True,
            network_mode="none",
            cap_drop=["ALL"],
            group_add=self._groups,
            security_opt=["no-new-privileges"],
            pids_limit=limits.processes,
            mem_limit=f"{limits.memory_mb}m",
            memswap_limit=f"{limits.memory_mb}m",
            tmpfs={"/tmp": f"rw,noexec,nosuid,nodev,mode=1777,size={limits.tmp_mb}m"},
            mounts=[Mount(path, None, labels=labels) for path in (ARTIFACTS, FOLDERS)],
            init=False,
            log_config=LogConfig(type=LogConfig.types.NONE),  # the stream carries secrets
            auto_remove=True,
        )
        created = self._api.create_container(
            image,
            name=self.name,
            use_config_proxy=False,
            entrypoint=command,
            user=targets.USER,
            working_dir="/",
            stdin_open=True,  # without `detach`, the input closes when its one client goes
            healthcheck=Healthcheck(test=["NONE"]),
            labels=labels,
            host_config=hardening,
        )
        return created["Warnings"] or []
