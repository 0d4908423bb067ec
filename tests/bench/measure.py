"""Interleaved timing, and peers in environments of their own."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

from tests.support import ROOT

RELEASE = "5c9eabe"
PEERS = {
    "chaostoolkit": ["chaostoolkit==1.19.*"],
    "tavern": ["tavern==3.7.*", "pytest==9.0.*"],
    "ansible": ["ansible-core==2.19.*"],
    "dbos": ["dbos==3.9.*"],
    "release": [f"git+{ROOT.as_uri()}@{RELEASE}"],
    "cold": [f"git+{ROOT.as_uri()}@148acee"],  # the last commit without warm starts
    "apps": ["celery[redis]", "flask", "gunicorn", "psycopg[binary]", "requests"],
}

# An installed program has its bytecode cached, and so must every contender here.
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


@dataclass
class Row:
    work: str
    figures: str
    ratio: float | None = None
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self):
        if self.ratio is None:
            return f"| {self.work} | {self.figures} | | |"
        met = self.ratio >= self.at_least if self.at_least else self.ratio <= self.at_most
        target = f"{self.at_least:g}x or more" if self.at_least else f"{self.at_most:g}x or less"
        return f"| {self.work} | {self.figures} | {self.ratio:.2f}x | {target}: {'met' if met else 'missed'} |"


def peer(name):
    """The `bin` folder of the peer's environment, which is made on first use."""
    folder = ROOT / ".venv/peers" / name
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *PEERS[name]], check=True, env=ENV)
        (folder / "ready").touch()
    return folder / "bin"


def run(*command, cwd=None, env=None, given=""):
    """A contender that fails has not done the work, so that ends the benchmark."""
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=ENV | (env or {}), input=given, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{command} exited with {done.returncode}:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def timed(work):
    def measure():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return measure


def interleaved(contenders, rounds, warm_up=True):
    """The median of each contender's figures, taken in turns so that all meet the same noise."""
    for measure in contenders.values() if warm_up else ():
        measure()
    figures = [[measure() for measure in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, map(statistics.median, zip(*figures, strict=True)), strict=True))


def ms(seconds):
    return f"{seconds * 1000:,.{0 if seconds >= 0.1 else 1 if seconds >= 0.01 else 2}f} ms"
