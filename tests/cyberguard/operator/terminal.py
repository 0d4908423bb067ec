"""`cyberguard actions` as a script runs it, or as a person does."""

import os
import pty
import subprocess

from tests.cyberguard.services import SECRET
from tests.support import BIN


def settings_for(executor_url):
    return {"EXECUTOR_URL": executor_url} | {
        name: SECRET[name] for name in ("EXECUTOR_TOKEN", "APPROVAL_SECRET")
    }


def settings_with_gateway(services):
    gateway = {"GATEWAY_URL": services.url["gateway"], "API_TOKEN": SECRET["API_TOKEN"]}
    return settings_for(services.url["executor"]) | gateway


def operate(*arguments, answers=None, env=None, **settings):
    """The exit code and the output. Any `answers` are typed on a terminal, each after its prompt."""
    command = [BIN / "cyberguard", "actions", *arguments]
    env = {f"CYBERGUARD_{name}": value for name, value in settings.items()} | (env or {})
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        command,
        env=env | {"LOGNAME": "tester"},
        stdin=terminal if answers else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        out = b""
        for prompt, answer in (answers or {}).items():
            while prompt.encode() not in out and (more := process.stdout.read1()):
                out += more
            os.write(keyboard, f"{answer}\n".encode())
        out += process.stdout.read()
    os.write(terminal, b"\0")  # ends whatever the terminal has echoed
    echoed = b""
    while not echoed.endswith(b"\0"):
        echoed += os.read(keyboard, 4096)
    os.close(keyboard)
    os.close(terminal)
    return process.returncode, (out + echoed[:-1]).decode()
