"""What tests of every part share: running the real commands, and waiting with a deadline."""

import json
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent


def lacking(reason):
    """Skip for want of a tool, except under CI, where nothing may."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def eventually(condition, what, seconds=30):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"after {seconds} s, still waiting for {what}"
        time.sleep(0.01)
    return value


@dataclass
class Ran:
    code: int
    out: str
    """Standard output and standard error together."""
    bundles: list[Path]
    """Those that this command left."""

    def read(self, name):
        """A JSON file of the only bundle."""
        (bundle,) = self.bundles
        return json.loads((bundle / name).read_bytes())


class Project:
    """A user's folder, in which `cyberlab` runs with a state folder of its own."""

    def __init__(self, folder):
        self.folder = folder / "project"
        self.folder.mkdir()
        self.env = os.environ | {"XDG_STATE_HOME": str(folder / "state")}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    def start(self, *arguments, env=None, **options):
        return subprocess.Popen(
            [BIN / "cyberlab", *map(str, arguments)],
            cwd=self.folder,
            env=self.env | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            **options,
        )

    def cyberlab(self, *arguments, env=None, timeout=300, **options):
        before = set(self.bundles())
        with self.start(*arguments, env=env, **options) as process:
            try:
                out, _ = process.communicate(timeout=timeout)
            finally:
                process.kill()
        return Ran(process.returncode, out, sorted(set(self.bundles()) - before))

    def play(self, playbook, *options, **more):
        return self.cyberlab("run", self.write("play.yaml", playbook).name, *options, **more)

    def bundles(self):
        return sorted(path.parent for path in self.folder.glob("**/LAB-*/manifest.json"))
