"""The services as an administrator starts them: real commands, with no runner in between."""

import os
import socket
import subprocess
from contextlib import ExitStack

import requests

from cyberguard.settings import SECRETS
from cyberlab.runtimes.ports import Ports
from tests.cyberguard.gateway.test_policy import POLICY
from tests.support import BIN, eventually

SECRET = {name: f"{name.lower()}-".ljust(40, "x") for name in SECRETS}
TOKENS = {
    "identity": "LAB_ADMIN_TOKEN",
    "executor": "EXECUTOR_TOKEN",
    "gateway": "API_TOKEN",
    "bridge": "ALERT_TOKEN",
}
PROPOSAL = {
    "incident_id": "INC-1",
    "run_id": "run-1",
    "action": "disable_account",
    "target": "compromised-lab",
    "reason": "leaked",
    "idempotency_key": "key-1",
}
ALERT = {
    "status": "firing",
    "fingerprint": "a1",
    "labels": {"alertname": "PaymentsFailing", "service": "payments"},
    "startsAt": "2026-03-01T09:00:00Z",
    "endsAt": "0001-01-01T00:00:00Z",
}


class Services(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.secrets_file = folder / "secrets.env"
        self.secrets_file.write_text("".join(f"CYBERGUARD_{name}={value}\n" for name, value in SECRET.items()))
        (folder / "policy.toml").write_text(POLICY)
        ports = Ports()
        self.callback(ports.release)
        self.port = {name: ports.reserve() for name in TOKENS}
        self.url = {name: f"http://127.0.0.1:{port}" for name, port in self.port.items()}
        self.http = self.enter_context(self.session())
        self.processes = {}

    @staticmethod
    def session():
        session = requests.Session()
        session.trust_env = False
        return session

    def settings(self, name):
        return {
            "CYBERGUARD_EXECUTION_MODE": "lab",
            "CYBERGUARD_DATA_DIR": str(self.folder / name),
            "CYBERGUARD_LAB_URL": self.url["identity"],
            "CYBERGUARD_AUDIT_VERIFY_URL": self.url["executor"] + "/audit/verify",
            "CYBERGUARD_GATEWAY_URL": self.url["gateway"],
            "CYBERGUARD_POLICY": str(self.folder / "policy.toml"),
        }

    def command(self, name, *options):
        database = ["--db", self.folder / "identity/identity.db"] if name == "identity" else []
        port = ["--port", str(self.port[name])]
        return [BIN / "cyberguard", name, *port, "--secrets", self.secrets_file, *database, *options]

    def start(self, *names, options=(), under=(), patience=30, **settings):
        for name in names:
            with (self.folder / f"{name}.log").open("ab") as log:
                env = {"PATH": os.environ["PATH"]} | self.settings(name)
                env |= {f"CYBERGUARD_{key}": value for key, value in settings.items()}
                command = [*under, *self.command(name, *options)]
                process = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
            self.processes[name] = process
            self.callback(self.stop, name)
        for name in names:
            eventually(lambda name=name: self._listens(name), f"{name} to listen", patience)
        return self

    def stop(self, name):
        if (process := self.processes.pop(name, None)) and process.poll() is None:
            os.killpg(process.pid, 15)
            process.wait(30)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def call(self, service, method, path, token=None, **options):
        headers = {
            "Authorization": f"Bearer {SECRET[token or TOKENS[service]]}",
            "X-Approval-Secret": SECRET["APPROVAL_SECRET"],
        } | options.pop("headers", {})
        return self.http.request(method, self.url[service] + path, headers=headers, **{"timeout": 30} | options)

    def approved(self, **changes):
        action = self.call("executor", "POST", "/actions/propose", json=PROPOSAL | changes).json()
        approval = {"proposal_sha256": action["proposal_sha256"], "approver": "operator"}
        return self.call("executor", "POST", f"/actions/{action['action_id']}/approve", json=approval).json()

    def executed(self, **changes):
        return self.call("executor", "POST", f"/actions/{self.approved(**changes)['action_id']}/execute").json()

    def _listens(self, name):
        assert self.processes[name].poll() is None, self.log(name)
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port[name])) == 0
