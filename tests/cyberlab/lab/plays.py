"""Plays on the counting lab, written as data."""

import json
import shutil
from pathlib import Path

LINK = "relay->counter"


def write(project, *plays, name="play.yaml"):
    shutil.copytree(Path(__file__).parent / "services", project.folder, dirs_exist_ok=True)
    return project.write(name, json.dumps([{"lab": "counting.yaml", **play} for play in plays], indent=1)).name


def call(path="/add", service="relay", **expected):
    """With `got`, what the relay must have got from the counter."""
    task = {"http": {"service": service, "method": "POST", "path": path}}
    if "got" in expected:
        expected = {"json": expected}
    return task | ({"expect": expected} if expected else {})


def seen(*paths):
    """What the counter itself says that it was sent."""
    text = "".join(f"{path}\n" for path in paths)
    return {"name": "It saw these", "file": {"service": "counter", "path": "seen"}, "expect": {"text": text}}


def running(name, expected=True):
    return {"service": {"name": name}, "expect": {"running": expected}}
