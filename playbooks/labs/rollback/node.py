"""Simulates a kubelet, which would need privileges, and the shop's customers.

It runs each Pod as a `payments` process with the Pod's environment, probes it, reports its status and sends
it payments. The annotation `lab/cut-off` makes one Pod fail its payments.

Prometheus notices changed targets only every five seconds. So it is given all of the node's ports once,
each new Pod takes a free one, and a Pod puts its own name in its metrics' labels.
"""

import argparse
import json
import os
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]

_WORKLOAD = Path(__file__).with_name("payments.py")
_TICK = 0.1


class Api:
    def __init__(self, server: str, authority: str, token: str) -> None:
        self._address = urlsplit(server).netloc
        self._tls = ssl.create_default_context(cafile=authority)
        self._token = token

    def send(self, method: str, path: str, body: Json | None = None) -> HTTPSConnection:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection = HTTPSConnection(self._address, context=self._tls)
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        connection.request(method, path, json.dumps(body) if body else None, headers)
        return connection

    def change(self, method: str, path: str, body: Json) -> None:
        with closing(self.send(method, path, body)) as connection:
            print(method, path, connection.getresponse().status)


class Pod(threading.Thread):
    def __init__(self, api: Api, manifest: Json, ports: SimpleQueue[int]) -> None:
        super().__init__(daemon=True)
        self._api = api
        self._ports = ports
        self._ending = threading.Event()
        self._metadata = metadata = manifest["metadata"]
        self._path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        variables = manifest["spec"]["containers"][0].get("env", [])
        self._env = {each["name"]: each.get("value", "") for each in variables} | {"HOSTNAME": metadata["name"]}

    def update(self, event: str, manifest: Json) -> None:
        self._metadata = manifest["metadata"]
        if event == "DELETED" or "deletionTimestamp" in self._metadata:
            self._ending.set()

    def run(self) -> None:
        port = self._ports.get()
        command, env = [sys.executable, "-IS", str(_WORKLOAD)], self._env | {"PORT": str(port)}
        with TemporaryDirectory() as folder, subprocess.Popen(command, env=env, cwd=folder) as process:
            try:
                self._serve(port, Path(folder), process)
            finally:
                process.kill()
        self._ports.put(port)
        self._api.change("DELETE", self._path, {"gracePeriodSeconds": 0})

    def _serve(self, port: int, folder: Path, process: subprocess.Popen[bytes]) -> None:
        is_ready = False
        while process.poll() is None and not self._ending.wait(_TICK if is_ready else _TICK / 5):
            if "lab/cut-off" in self._metadata.get("annotations", {}):
                (folder / "cut-off").touch()
            if is_ready:
                _get(port, "/pay")
            elif is_ready := _get(port, "/healthz") == 200:
                status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                self._api.change("PATCH", f"{self._path}/status", {"status": status})


def _get(port: int, path: str) -> int | None:
    with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", port, timeout=2)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status
    return None


def _watch(api: Api, pods: dict[str, Pod], ports: SimpleQueue[int]) -> None:
    with closing(api.send("GET", "/api/v1/pods?watch=true&fieldSelector=spec.nodeName=lab-node")) as connection:
        events = connection.getresponse()
        for event in map(json.loads, events if events.status == 200 else ()):
            if event["type"] == "ERROR":
                return
            uid = event["object"]["metadata"]["uid"]
            if uid not in pods:
                pods[uid] = Pod(api, event["object"], ports)
                pods[uid].start()
            pods[uid].update(event["type"], event["object"])
            if event["type"] == "DELETED":
                del pods[uid]


def main() -> None:
    parser = argparse.ArgumentParser()
    for option in ("--server", "--authority", "--targets"):
        parser.add_argument(option, required=True)
    parser.add_argument("ports", type=int, nargs="+")
    options = parser.parse_args()
    Path(options.targets).write_text(json.dumps([{"targets": [f"127.0.0.1:{port}" for port in options.ports]}]))
    ports: SimpleQueue[int] = SimpleQueue()
    for port in options.ports:
        ports.put(port)
    api, pods = Api(options.server, options.authority, os.environ["TOKEN"]), dict[str, Pod]()
    while True:
        with suppress(OSError, HTTPException):  # the API server starts later, and ends each watch in time
            _watch(api, pods, ports)
        time.sleep(_TICK)
