"""A lab that `cyberlab up` holds open, reached only through what it hands out."""

import re
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import requests

from cyberguard.settings import read_secrets_file
from tests.support import Project


class Held:
    def __init__(self, process):
        self.process, self.out = process, ""
        while "Ctrl-C" not in self.out:
            line = process.stdout.readline()
            assert line, self.out
            self.out += line

    @cached_property
    def operator_file(self):
        return Path(re.search(r"/\S+/operator\.env", self.out)[0])

    @cached_property
    def settings(self):
        return read_secrets_file(self.operator_file)

    def request(self, service, path, **body):
        token = self.settings["API_TOKEN" if service == "gateway" else "EXECUTOR_TOKEN"]
        with requests.Session() as session:
            session.trust_env = False
            session.headers["Authorization"] = f"Bearer {token}"
            session.headers["X-Approval-Secret"] = self.settings["APPROVAL_SECRET"]
            return session.post(self.settings[f"{service.upper()}_URL"] + path, json=body, timeout=30)

    def post(self, service, path, **body):
        reply = self.request(service, path, **body)
        assert reply.ok, reply.text
        return reply.json()

    def propose(self, incident, reason):
        ids = {"incident_id": incident, "run_id": "run-1", "idempotency_key": incident}
        what = {"action": "disable_account", "target": "compromised-lab", "reason": reason}
        return self.post("executor", "/actions/propose", **ids, **what)


@contextmanager
def held(folder, *arguments):
    with Project(folder).start("up", *arguments) as process:
        try:
            yield Held(process)
        finally:
            process.terminate()
